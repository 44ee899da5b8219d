#include "login/ident.h"

#include "config/lines.h"
#include "login/words.h"

struct mapping {
    eddy__link link;
    const char *map, *system_name;
    const char *user; /* NULL for all */
};

static eddy_status read_mapping(struct ident *ident, const struct lines *lines, struct words *words)
{
    struct word fields[4];
    size_t count = 0;
    while (count < EDDY__COUNT(fields) && words_next(words, &fields[count]))
        count++;
    if (words->unclosed)
        return lines_fail(lines, "a double quote is not closed");
    if (count == 0)
        return EDDY_OK;
    if (count != 3)
        return lines_fail(lines, "expected MAP SYSTEM_NAME DATABASE_USER");
    if (!fields[1].quoted && fields[1].text[0] == '/')
        return lines_fail(lines, "regular expressions are not supported: %s", fields[1].text);

    bool for_all = word_is_keyword(fields[2], "all");
    if (for_all && strcmp(fields[2].text, "all") != 0)
        return lines_fail(lines, "write all for every user, or \"%s\" for a user of that name",
                          fields[2].text);
    struct mapping *mapping = eddy_arena_zalloc(words->arena, 1, sizeof(*mapping));
    mapping->map = fields[0].text;
    mapping->system_name = fields[1].text;
    mapping->user = for_all ? NULL : fields[2].text;
    eddy__list_append(&ident->mappings, &mapping->link);
    return EDDY_OK;
}

eddy_status ident_load(struct ident *ident, eddy_arena *arena, const char *path)
{
    struct lines lines;
    EDDY_TRY(lines_open(&lines, path));
    eddy_status status = EDDY_OK;
    for (eddy_slice line; status == EDDY_OK && lines_next(&lines, &line);)
        status = read_mapping(ident, &lines, &(struct words){.rest = line, .arena = arena});
    lines_close(&lines);
    return status;
}

bool ident_has_map(const struct ident *ident, const char *map)
{
    EDDY__LIST_EACH(&ident->mappings, struct mapping, link, mapping) {
        if (strcmp(mapping->map, map) == 0)
            return true;
    }
    return false;
}

bool ident_allows(const struct ident *ident, const char *map, const char *system_name,
                  const char *user)
{
    if (map == NULL)
        return strcmp(system_name, user) == 0;
    EDDY__LIST_EACH(&ident->mappings, struct mapping, link, mapping) {
        if (strcmp(mapping->map, map) == 0 && strcmp(mapping->system_name, system_name) == 0 &&
            (mapping->user == NULL || strcmp(mapping->user, user) == 0))
            return true;
    }
    return false;
}

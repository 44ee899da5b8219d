#include "login/words.h"

#include "base/ascii.h"

enum form {
    WORD,
    ITEM,
    QUOTED,
};

static bool ends_word(char c, enum form form)
{
    if (form == QUOTED)
        return c != '"';
    return eddy__ascii_is_space(c) || c == '#' || (form == ITEM && c == ',');
}

static void unquote(char *text)
{
    bool inside = false;
    char *out = text;
    for (const char *in = text; *in != '\0'; in++) {
        if (*in != '"') {
            size_t run = (size_t)(strchrnul(in, '"') - in);
            out = (char *)memmove(out, in, run) + run;
            in += run - 1;
        } else if (inside && in[1] == '"') {
            *out++ = *in++;
        } else {
            inside = !inside;
        }
    }
    explicit_bzero(out, strlen(out));
}

static bool take(struct words *words, enum form form, struct word *word)
{
    eddy_slice rest = eddy_slice_trim(words->rest);
    size_t len = 0;
    for (; len < rest.len && !ends_word(rest.data[len], form); len++) {
        if (rest.data[len] != '"')
            continue;
        const char *closing = memchr(rest.data + len + 1, '"', rest.len - len - 1);
        if (closing == NULL) {
            words->unclosed = true;
            return false;
        }
        len = (size_t)(closing - rest.data);
    }
    if (len == 0)
        return false;

    char *text = eddy_arena_copy(words->arena, eddy_slice_first(rest, len));
    *word = (struct word){.text = text, .quoted = text[0] == '"'};
    unquote(text);
    words->rest = eddy_slice_trim(eddy_slice_skip(rest, len));
    word->more = form == ITEM && eddy_slice_starts(words->rest, ",");
    if (word->more)
        words->rest = eddy_slice_skip(words->rest, 1);
    return true;
}

bool words_next(struct words *words, struct word *word)
{
    return take(words, WORD, word);
}

bool words_next_item(struct words *words, struct word *word)
{
    return take(words, ITEM, word);
}

bool words_next_quoted(struct words *words, struct word *word)
{
    return take(words, QUOTED, word);
}

bool word_is_keyword(struct word word, const char *keyword)
{
    return !word.quoted && eddy_slice_is_nocase(eddy_slice_of(word.text), keyword);
}

bool words_ended(const struct words *words)
{
    eddy_slice rest = eddy_slice_trim(words->rest);
    return rest.len == 0 || rest.data[0] == '#';
}

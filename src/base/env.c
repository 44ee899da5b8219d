#include <eddy/env.h>

#include "base/ascii.h"
#include "base/memory.h"

struct unit {
    const char *name;
    int64_t size;
};

static const struct unit no_units[] = {{"", 1}, {0}};
static const struct unit byte_units[] = {
    {"", 1},          {"b", 1},        {"k", 1 << 10},   {"kb", 1 << 10},
    {"kib", 1 << 10}, {"m", 1 << 20},  {"mb", 1 << 20},  {"mib", 1 << 20},
    {"g", 1 << 30},   {"gb", 1 << 30}, {"gib", 1 << 30}, {0},
};
static const struct unit time_units[] = {
    {"", EDDY_SECONDS(1)},   {"ms", EDDY_MILLISECONDS(1)}, {"s", EDDY_SECONDS(1)},
    {"m", EDDY_SECONDS(60)}, {"h", EDDY_SECONDS(3600)},    {0},
};

static eddy_slice take_digits(eddy_slice *rest)
{
    size_t len = 0;
    while (len < rest->len && eddy__ascii_is_digit(rest->data[len]))
        len++;
    eddy_slice digits = eddy_slice_first(*rest, len);
    *rest = eddy_slice_skip(*rest, len);
    return digits;
}

/* Not strtod(), which follows the locale. */
static bool parse_quantity(eddy_slice text, const struct unit *units, int64_t *value)
{
    int64_t whole;
    if (!eddy_slice_to_i64(take_digits(&text), &whole))
        return false;
    eddy_slice decimals = {0};
    if (eddy_slice_starts(text, ".")) {
        text = eddy_slice_skip(text, 1);
        decimals = take_digits(&text);
    }
    while (units->name != NULL && !eddy_slice_is_nocase(eddy_slice_trim(text), units->name))
        units++;
    int64_t fraction = 0;
    for (size_t i = decimals.len; i > 0; i--)
        fraction = (fraction + (decimals.data[i - 1] - '0') * units->size) / 10;
    return units->name != NULL && !__builtin_mul_overflow(whole, units->size, value) &&
           !__builtin_add_overflow(*value, fraction, value);
}

/* `unit` is how the message shows the bounds. */
static eddy_status check_bounds(const eddy_setting *setting, int64_t value, struct unit unit)
{
    bool has_max = setting->max >= setting->min;
    if ((setting->min == 0 && setting->max == 0) ||
        (value >= setting->min && (!has_max || value <= setting->max)))
        return EDDY_OK;
    long long min = setting->min / unit.size;
    long long max = setting->max / unit.size;
    return has_max ? eddy_fail(EDDY_EINVAL, "must be from %lld to %lld%s", min, max, unit.name)
                   : eddy_fail(EDDY_EINVAL, "must be at least %lld%s", min, unit.name);
}

static eddy_status check_text(const eddy_setting *setting, const char *text)
{
    const char *fault = setting->check ? setting->check(text) : NULL;
    return fault ? eddy_fail(EDDY_EINVAL, "%s", fault) : EDDY_OK;
}

static int find_word(const char *const *words, eddy_slice text)
{
    for (int i = 0; words[i] != NULL; i++) {
        if (eddy_slice_is_nocase(text, words[i]))
            return i;
    }
    return -1;
}

static eddy_status read_flag(eddy_slice text, bool *flag)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on", NULL};
    int index = find_word(words, text);
    *flag = index % 2 == 1;
    return index < 0 ? eddy_fail(EDDY_EINVAL, "must be true or false") : EDDY_OK;
}

static eddy_status read_choice(const eddy_setting *setting, eddy_slice text)
{
    *setting->choice = find_word(setting->one_of, text);
    if (*setting->choice >= 0)
        return EDDY_OK;
    eddy_fail(EDDY_EINVAL, "must be one of %s", setting->one_of[0]);
    for (size_t i = 1; setting->one_of[i] != NULL; i++)
        eddy_fail(EDDY_EINVAL, "%s, %s", eddy_last_error(), setting->one_of[i]);
    return EDDY_EINVAL;
}

static eddy_status read_list(eddy_arena *arena, const eddy_setting *setting, eddy_slice text)
{
    const char **items = eddy_arena_zalloc(arena, text.len / 2 + 2, sizeof(*items));
    *setting->list = items;
    for (eddy_slice item; eddy_slice_split(&text, ',', &item);) {
        item = eddy_slice_trim(item);
        if (item.len == 0)
            continue;
        *items = eddy_arena_copy(arena, item);
        EDDY_TRY(check_text(setting, *items++));
    }
    return EDDY_OK;
}

static eddy_status read_value(eddy_arena *arena, const eddy_setting *setting, eddy_slice whole)
{
    static const struct unit in_bytes = {" bytes", 1};
    eddy_slice text = eddy_slice_trim(whole);
    if (setting->text != NULL) {
        *setting->text = eddy_arena_copy(arena, whole);
        EDDY_TRY(check_bounds(setting, (int64_t)whole.len, in_bytes));
        return check_text(setting, *setting->text);
    }
    if (setting->integer != NULL) {
        if (!eddy_slice_to_i64(text, setting->integer))
            return eddy_fail(EDDY_EINVAL, "must be a whole number");
        return check_bounds(setting, *setting->integer, no_units[0]);
    }
    if (setting->bytes != NULL) {
        if (!parse_quantity(text, byte_units, setting->bytes))
            return eddy_fail(EDDY_EINVAL, "must be a size, such as 4096, 64K or 10M");
        return check_bounds(setting, *setting->bytes, in_bytes);
    }
    if (setting->duration != NULL) {
        if (!parse_quantity(text, time_units, setting->duration))
            return eddy_fail(EDDY_EINVAL, "must be a duration, such as 250ms, 10s or 2m");
        return check_bounds(setting, *setting->duration, time_units[1]);
    }
    if (setting->flag != NULL)
        return read_flag(text, setting->flag);
    if (setting->choice != NULL)
        return read_choice(setting, text);
    EDDY__ASSERT(setting->list != NULL);
    return read_list(arena, setting, text);
}

eddy_status eddy_env_read(eddy_arena *arena, const eddy_setting *settings)
{
    for (const eddy_setting *setting = settings; setting->name != NULL; setting++) {
        const char *text = getenv(setting->name);
        if (text == NULL || *text == '\0')
            text = setting->fallback;
        if (text == NULL && setting->required)
            return eddy_fail(EDDY_EINVAL, "%s is required", setting->name);
        if (text != NULL && read_value(arena, setting, eddy_slice_of(text)) != EDDY_OK)
            return eddy_fail(EDDY_EINVAL, "%s %s", setting->name, eddy_last_error());
    }
    return EDDY_OK;
}

void eddy_env_describe(const eddy_setting *settings, eddy_buffer *out)
{
    for (const eddy_setting *setting = settings; setting->name != NULL; setting++) {
        eddy_buffer_printf(out, "  %-22s %s", setting->name, setting->help ? setting->help : "");
        for (size_t i = 0; setting->one_of != NULL && setting->one_of[i] != NULL; i++)
            eddy_buffer_printf(out, "%s%s", i == 0 ? ": " : ", ", setting->one_of[i]);
        if (setting->fallback != NULL && *setting->fallback != '\0')
            eddy_buffer_printf(out, " (default %s)", setting->fallback);
        else if (setting->required)
            eddy_buffer_append_text(out, " (required)");
        eddy_buffer_append_byte(out, '\n');
    }
}

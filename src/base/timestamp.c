#include <eddy/timestamp.h>

#include "base/ascii.h"

#include <time.h>

#define MICROSECONDS_PER_SECOND INT64_C(1000000)
#define MICROSECONDS_PER_DAY (86400 * MICROSECONDS_PER_SECOND)

/* In `shape`, 9 stands for any digit. */
static bool starts_like(eddy_slice text, const char *shape)
{
    for (size_t i = 0; shape[i] != '\0'; i++) {
        if (i == text.len)
            return false;
        if (shape[i] == '9' ? !eddy__ascii_is_digit(text.data[i]) : text.data[i] != shape[i])
            return false;
    }
    return true;
}

static int two_digits(const char *text)
{
    return (text[0] - '0') * 10 + text[1] - '0';
}

static bool take_fraction(eddy_slice *rest, int64_t *microseconds)
{
    *microseconds = 0;
    if (!starts_like(*rest, "."))
        return true;
    int count = 0;
    int64_t unit = MICROSECONDS_PER_SECOND;
    for (*rest = eddy_slice_skip(*rest, 1); starts_like(*rest, "9") && count <= 9; count++) {
        unit /= 10;
        *microseconds += unit * (rest->data[0] - '0');
        *rest = eddy_slice_skip(*rest, 1);
    }
    return count >= 1 && count <= 9;
}

static bool read_offset(eddy_slice text, int *seconds)
{
    *seconds = 0;
    if (eddy_slice_is(text, "Z"))
        return true;
    if (text.len != 6 || !(starts_like(text, "+99:99") || starts_like(text, "-99:99")))
        return false;
    int hours = two_digits(text.data + 1);
    int minutes = two_digits(text.data + 4);
    *seconds = (hours * 60 + minutes) * (text.data[0] == '-' ? -60 : 60);
    return hours < 24 && minutes < 60;
}

bool eddy_timestamp_parse(eddy_slice text, eddy_timestamp *time)
{
    static const char shape[] = "9999-99-99T99:99:99";
    if (!starts_like(text, shape))
        return false;
    const struct tm given = {
        .tm_year = two_digits(text.data) * 100 + two_digits(text.data + 2) - 1900,
        .tm_mon = two_digits(text.data + 5) - 1,
        .tm_mday = two_digits(text.data + 8),
        .tm_hour = two_digits(text.data + 11),
        .tm_min = two_digits(text.data + 14),
        .tm_sec = two_digits(text.data + 17),
    };
    /* timegm() carries what is out of range into the next larger field, which then differs. */
    struct tm carried = given;
    int64_t seconds = timegm(&carried);
    if (carried.tm_mon != given.tm_mon || carried.tm_mday != given.tm_mday ||
        carried.tm_min != given.tm_min || carried.tm_sec != given.tm_sec)
        return false;

    eddy_slice rest = eddy_slice_skip(text, strlen(shape));
    int64_t fraction;
    int offset;
    if (!take_fraction(&rest, &fraction) || !read_offset(rest, &offset))
        return false;
    *time = (seconds - offset) * MICROSECONDS_PER_SECOND + fraction;
    return true;
}

struct date {
    int year;
    unsigned month, day;
};

/* gmtime_r() takes a lock and is ten times slower, and a reply may hold hundreds of times. Years
 * are counted from a distant 1 March here, so that all is positive and leap days come last. */
static struct date date_of(int64_t days_since_1970)
{
    enum {
        CYCLE_DAYS = 146097, /* in 400 years */
        CYCLES_BACK = 1000,
        MARCH_OF_YEAR_0_TO_1970 = 719468,
        FOUR_YEAR_DAYS = 1461,
    };
    uint32_t days =
        (uint32_t)(days_since_1970 + MARCH_OF_YEAR_0_TO_1970) + CYCLES_BACK * CYCLE_DAYS;
    uint32_t century = (4 * days + 3) / CYCLE_DAYS;
    uint32_t in_century = (4 * days + 3) % CYCLE_DAYS / 4;
    uint32_t year = 100 * century + (4 * in_century + 3) / FOUR_YEAR_DAYS;
    uint32_t in_year = (4 * in_century + 3) % FOUR_YEAR_DAYS / 4;
    uint32_t month = (5 * in_year + 2) / 153; /* any five months from March on have 153 days */
    return (struct date){
        .year = (int)year - 400 * CYCLES_BACK + (month >= 10),
        .month = (month + 2) % 12 + 1,
        .day = in_year - (153 * month + 2) / 5 + 1,
    };
}

static inline char *put_two_digits(char *out, unsigned value)
{
    out[0] = (char)('0' + value / 10);
    out[1] = (char)('0' + value % 10);
    return out + 2;
}

static inline char *put_field(char *out, char separator, unsigned value)
{
    *out = separator;
    return put_two_digits(out + 1, value);
}

void eddy_buffer_append_timestamp(eddy_buffer *buffer, eddy_timestamp time, int decimals)
{
    int64_t in_day = time % MICROSECONDS_PER_DAY;
    struct date date = date_of(time / MICROSECONDS_PER_DAY - (in_day < 0));
    if (in_day < 0)
        in_day += MICROSECONDS_PER_DAY;
    unsigned seconds = (unsigned)(in_day / MICROSECONDS_PER_SECOND);
    unsigned fraction = (unsigned)(in_day % MICROSECONDS_PER_SECOND);
    unsigned year = (unsigned)(date.year < 0 ? -date.year : date.year);

    char *out = eddy_buffer_reserve(buffer, sizeof("+000000-00-00T00:00:00.000000Z"));
    if (date.year < 0 || date.year > 9999)
        out = put_field(out, date.year < 0 ? '-' : '+', year / 10000);
    out = put_two_digits(put_two_digits(out, year / 100 % 100), year % 100);
    out = put_field(put_field(out, '-', date.month), '-', date.day);
    out = put_field(out, 'T', seconds / 3600);
    out = put_field(put_field(out, ':', seconds / 60 % 60), ':', seconds % 60);
    if (decimals > 0) {
        put_two_digits(put_two_digits(put_field(out, '.', fraction / 10000), fraction / 100 % 100),
                       fraction % 100);
        out += 1 + (decimals < 6 ? decimals : 6);
    }
    *out++ = 'Z';
    buffer->len = (size_t)(out - buffer->data);
}

#include "base/number.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void eddy__append_double(eddy_buffer *buffer, double value)
{
    if (fabs(value) < 1e15 && value == trunc(value)) {
        eddy_buffer_append_i64(buffer, (int64_t)value);
        return;
    }
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    locale_t before = uselocale(plain);
    char text[32];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    uselocale(before);
    freelocale(plain);
    eddy_buffer_append_text(buffer, text);
}

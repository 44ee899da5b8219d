/* A circuit breaker with a fallback around a service that is down. */
#include <eddy/eddy.h>

#include <stdio.h>

static eddy_status fetch_rate(void *rate)
{
    (void)rate;
    puts("calling the service");
    return eddy_fail(EDDY_ECONNECT, "the rates service refused the connection");
}

static eddy_status use_last_rate(void *rate, eddy_status why)
{
    printf("using the last rate: %s\n", eddy_status_text(why));
    *(double *)rate = 1.25;
    return EDDY_OK;
}

static void log_change(void *arg, eddy_breaker_state from, eddy_breaker_state to)
{
    (void)arg;
    printf("%s -> %s\n", eddy_breaker_state_name(from), eddy_breaker_state_name(to));
}

int main(void)
{
    eddy_breaker *breaker = eddy_breaker_new(
        &(eddy_breaker_options){.name = "rates", .min_calls = 2, .on_change = log_change});
    double rate;
    eddy_status status = EDDY_OK;
    for (int i = 0; i < 3 && status == EDDY_OK; i++)
        status = eddy_breaker_call(breaker, fetch_rate, use_last_rate, &rate);
    eddy_breaker_free(breaker);
    return status != EDDY_OK;
}

/* Three children report through a channel, and one of them is too slow. */
#include <eddy/eddy.h>

#include <stdio.h>

struct sensor {
    int number;
    eddy_duration delay;
    eddy_channel *readings;
};

static eddy_status measure(void *arg)
{
    const struct sensor *sensor = arg;
    EDDY_TRY(eddy_task_sleep(sensor->delay));
    return eddy_channel_send(sensor->readings, &sensor->number);
}

static void free_channel(void *channel)
{
    eddy_channel_free(channel);
}

static eddy_status collect(void *arg)
{
    (void)arg;
    static const eddy_duration delays[] = {0, EDDY_SECONDS(3600), EDDY_MILLISECONDS(5)};
    eddy_channel *readings = eddy_channel_new(sizeof(int), 0);
    eddy_task_defer(free_channel, readings);

    eddy_group *sensors = eddy_group_new();
    for (int i = 0; i < 3; i++) {
        struct sensor *sensor = eddy_arena_alloc(eddy_task_arena(), sizeof(*sensor));
        *sensor = (struct sensor){i, delays[i], readings};
        eddy_group_start(sensors, NULL, measure, sensor);
    }

    int number;
    for (int i = 0; i < 2; i++) {
        EDDY_TRY(eddy_channel_receive(readings, &number));
        printf("sensor %d\n", number);
    }

    eddy_instant before = eddy_task_tighten_deadline(EDDY_MILLISECONDS(10));
    if (eddy_channel_receive(readings, &number) == EDDY_ETIMEDOUT)
        puts(eddy_last_error());
    eddy_task_restore_deadline(before);
    return EDDY_OK; /* cancels the slow child, awaits it, then frees the channel */
}

int main(void)
{
    return eddy_main(collect, NULL);
}

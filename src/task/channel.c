#include "task/task.h"

struct eddy_channel {
    size_t item_size, capacity, first, count;
    bool closed;
    eddy__list senders, receivers;
    char items[];
};

/* The note of a waiting sender or receiver. Whoever wakes it moves the item, so that no later
 * caller can jump the queue. */
struct transfer {
    void *item;
    bool done;
};

eddy_channel *eddy_channel_new(size_t item_size, size_t capacity)
{
    EDDY__ASSERT(item_size > 0 && capacity < SIZE_MAX / 2 / item_size);
    eddy_channel *channel = eddy__alloc(sizeof(*channel) + item_size * capacity);
    *channel = (eddy_channel){.item_size = item_size, .capacity = capacity};
    return channel;
}

void eddy_channel_free(eddy_channel *channel)
{
    if (channel == NULL)
        return;
    EDDY__ASSERT(eddy__list_is_empty(&channel->senders));
    EDDY__ASSERT(eddy__list_is_empty(&channel->receivers));
    free(channel);
}

static void *slot(eddy_channel *channel, size_t position)
{
    size_t index = channel->first + position;
    if (index >= channel->capacity)
        index -= channel->capacity;
    return channel->items + index * channel->item_size;
}

/* Wakes the first task of `queue` and gives the place of its item, or NULL if none waits. */
static void *serve(eddy__list *queue)
{
    void *note;
    if (!eddy__task_wake_first(queue, &note))
        return NULL;
    struct transfer *transfer = note;
    transfer->done = true;
    return transfer->item;
}

static bool offer(eddy_channel *channel, const void *item)
{
    if (channel->closed)
        return false;
    void *place = serve(&channel->receivers);
    if (place == NULL && channel->count < channel->capacity)
        place = slot(channel, channel->count++);
    if (place != NULL)
        memcpy(place, item, channel->item_size);
    return place != NULL;
}

static bool take(eddy_channel *channel, void *item)
{
    const void *sent = serve(&channel->senders);
    if (channel->count == 0) {
        if (sent != NULL)
            memcpy(item, sent, channel->item_size);
        return sent != NULL;
    }
    memcpy(item, slot(channel, 0), channel->item_size);
    channel->first = channel->first + 1 < channel->capacity ? channel->first + 1 : 0;
    channel->count--;
    if (sent != NULL)
        memcpy(slot(channel, channel->count++), sent, channel->item_size);
    return true;
}

static eddy_status fail_closed(eddy_status status)
{
    return eddy_fail(status, "the channel is closed");
}

eddy_status eddy_channel_try_send(eddy_channel *channel, const void *item)
{
    if (offer(channel, item))
        return EDDY_OK;
    return channel->closed ? fail_closed(EDDY_ECLOSED)
                           : eddy_fail(EDDY_EBUSY, "the channel is full");
}

eddy_status eddy_channel_send(eddy_channel *channel, const void *item)
{
    static const char awaited[] = "room in a channel";
    EDDY_TRY(eddy__task_may_wait(awaited));
    struct transfer transfer = {(void *)item, offer(channel, item)};
    if (!transfer.done && !channel->closed)
        EDDY_TRY(eddy__task_park_in(&channel->senders, awaited, &transfer));
    return transfer.done ? EDDY_OK : fail_closed(EDDY_ECLOSED);
}

eddy_status eddy_channel_receive(eddy_channel *channel, void *item)
{
    static const char awaited[] = "an item from a channel";
    EDDY_TRY(eddy__task_may_wait(awaited));
    struct transfer transfer = {item, take(channel, item)};
    if (!transfer.done && !channel->closed)
        EDDY_TRY(eddy__task_park_in(&channel->receivers, awaited, &transfer));
    return transfer.done ? EDDY_OK : fail_closed(EDDY_EEOF);
}

void eddy_channel_close(eddy_channel *channel)
{
    channel->closed = true;
    eddy__task_wake_all(&channel->senders);
    eddy__task_wake_all(&channel->receivers);
}

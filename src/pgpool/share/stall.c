/* When the oldest read on a carrier is late: rescuing the others, and cancelling it if it is
 * nobody's. */
#include "pgpool/share/carrier.h"

/* How much longer than expected the oldest request may take before the others are rescued. */
#define STALL_MARGIN EDDY_MILLISECONDS(4)
/* On a busy host any backend may wait that long for a processor, and copies would only add to the
 * load. So the margin follows how late such replies come, up to this, and forgets in a second. */
#define JITTER_LIMIT EDDY_MILLISECONDS(8)
#define JITTER_LIFE EDDY_SECONDS(1)
#define SLOW_AGAIN_WITHIN EDDY_MILLISECONDS(250)
/* Timers run before sockets are read, so a reply that looks late is given one more pass. */
#define SECOND_LOOK EDDY_MICROSECONDS(200)
#define CANCEL_AGAIN_AFTER EDDY_MILLISECONDS(50)
#define GIVE_UP_AFTER EDDY_SECONDS(3)

void eddy__carrier_stall(eddy__carrier *carrier)
{
    eddy__seat *first = eddy__carrier_oldest(carrier);
    eddy__fingerprint_forget_history(first->fingerprint);
    if (carrier->stalled)
        return;
    carrier->stalled = true;
    eddy__carrier_drain(carrier);
    eddy__carrier_count(carrier, EDDY__SHARE_STALLS);
    EDDY__LIST_EACH(&carrier->seats, eddy__seat, link, seat)
        if (seat != first && seat->read != NULL)
            eddy__read_run_alone(seat->read);
}

static void cancel(eddy__carrier *carrier)
{
    carrier->canceled = true;
    if (!eddy__server_is_being_canceled(carrier->server))
        eddy__server_cancel(carrier->server, NULL);
}

/* When the server can have started on the oldest request, by our clock. */
eddy_instant eddy__seat_started_at(const eddy__carrier *carrier, const eddy__seat *seat)
{
    eddy_instant arrived = seat->sent_at + carrier->server->round_trip;
    return arrived > carrier->answered_at ? arrived : carrier->answered_at;
}

static eddy_duration jitter(const eddy__sharing *sharing)
{
    return eddy__sharing_now(sharing) - sharing->jitter_at < JITTER_LIFE ? sharing->jitter : 0;
}

/* A hiccup of the host delays several reads together, and counts as one. */
static void note_slow_read(eddy__sharing *sharing, eddy_duration delay)
{
    eddy_instant now = eddy__sharing_now(sharing);
    if (now - delay < sharing->slow_at)
        return;
    if (now - delay - sharing->slow_at < SLOW_AGAIN_WITHIN)
        sharing->wary_until = now + JITTER_LIFE;
    sharing->slow_at = now;
}

void eddy__sharing_note_delay(eddy__sharing *sharing, eddy_duration delay)
{
    if (delay - eddy__sharing_lag(sharing) > STALL_MARGIN + JITTER_LIMIT)
        note_slow_read(sharing, delay);
    if (delay < STALL_MARGIN / 2 || delay > JITTER_LIMIT || delay < jitter(sharing) / 2)
        return;
    if (delay > jitter(sharing))
        sharing->jitter = delay;
    sharing->jitter_at = eddy__sharing_now(sharing);
}

static eddy_instant late_at(const eddy__carrier *carrier)
{
    const eddy__seat *seat = eddy__carrier_oldest(carrier);
    return eddy__seat_started_at(carrier, seat) + 2 * seat->cost + STALL_MARGIN +
           jitter(carrier->sharing);
}

static void on_alarm(eddy__alarm *alarm);

static void ring_at(eddy__carrier *carrier, eddy_instant due)
{
    eddy__alarm_set(eddy__sharing_loop(carrier->sharing), &carrier->alarm, due, on_alarm);
}

void eddy__carrier_watch(eddy__carrier *carrier)
{
    if (!eddy__alarm_is_set(&carrier->alarm) && !carrier->dressing)
        ring_at(carrier, late_at(carrier));
}

static void on_alarm(eddy__alarm *alarm)
{
    eddy__carrier *carrier = EDDY__OWNER(alarm, eddy__carrier, alarm);
    eddy_instant now = eddy__sharing_now(carrier->sharing);
    if (now < late_at(carrier)) {
        eddy__carrier_watch(carrier);
        return;
    }
    if (!carrier->suspected) {
        carrier->suspected = true;
        ring_at(carrier, eddy_clock_now() + SECOND_LOOK);
        return;
    }
    eddy__carrier_stall(carrier);
    if (eddy__carrier_oldest(carrier)->read != NULL)
        return;
    /* A cancel hits whatever runs, so one is sent only while that is nobody's. */
    if (carrier->unwanted_since == 0)
        carrier->unwanted_since = now;
    if (now - carrier->unwanted_since >= GIVE_UP_AFTER) {
        eddy__carrier_lose(carrier, "08P01", "server does not answer a cancel", true);
        return;
    }
    cancel(carrier);
    ring_at(carrier, now + CANCEL_AGAIN_AFTER);
}

void eddy__carrier_unseat(eddy__read *read)
{
    eddy__seat *seat = read->seat;
    eddy__seat_vacate(seat);
    if (seat->begun)
        eddy__conn_resume(seat->carrier->server->conn);
    eddy__carrier_watch(seat->carrier);
}

void eddy__read_cancel_running(eddy__read *read)
{
    cancel(read->seat->carrier);
}

void eddy__read_resume(eddy__read *read)
{
    if (eddy__read_has_begun(read))
        eddy__conn_resume(read->seat->carrier->server->conn);
}

const eddy__server *eddy__read_server(const eddy__read *read)
{
    return read->seat ? read->seat->carrier->server : NULL;
}

bool eddy__read_is_mid_message(const eddy__read *read)
{
    return eddy__read_has_begun(read) && read->seat->carrier->row_left > 0;
}

/* A loop's part in all pools: its inbox, its clock, and the servers that move between loops. */
#include "pgpool/supply/host.h"
#include "pgpool/supply/member.h"
#include "pgpool/supply/monitor.h"
#include "pgpool/supply/shelf.h"

static const eddy_duration TICK = EDDY_MILLISECONDS(250);

/* Apart from its station, because the loop may be freed while it is on its way. */
typedef struct eddy__doorbell {
    eddy__message message;
    eddy__station *station;
} doorbell;

static eddy__member *take_arrival(eddy__station *station)
{
    eddy__supply_lock();
    eddy__member *member = EDDY__LIST_FIRST(&station->arrivals, eddy__member, shelf_link);
    if (member)
        eddy__link_remove(&member->shelf_link);
    eddy__supply_unlock();
    if (member == NULL)
        return NULL;

    eddy__shelf *shelf = member->shelf;
    member->uplink.loop = station->loop;
    eddy__conn_attach(member->uplink.server.conn, station->loop);
    eddy__list_append(&shelf->members, &member->shelf_link);
    eddy__tally(&shelf->in_state[EDDY__MEMBER_MOVING], 1);
    shelf->arriving--;
    return member;
}

static void answer_doorbell(eddy__message *message)
{
    doorbell *bell = EDDY__OWNER(message, doorbell, message);
    eddy__station *station = bell->station;
    if (station == NULL) {
        free(bell);
        return;
    }
    eddy__supply_lock();
    station->doorbell = NULL;
    EDDY__LIST_EACH(&station->inbox, eddy__shelf, inbox_link, shelf) {
        eddy__link_remove(&shelf->inbox_link);
        shelf->poked = false;
        eddy__shelf_defer(shelf);
    }
    eddy__supply_unlock();
    free(bell);
    for (eddy__member *member; (member = take_arrival(station));)
        eddy__shelf_receive(member);
}

static void ring_locked(eddy__station *station)
{
    if (station->doorbell)
        return;
    station->doorbell = EDDY__NEW(doorbell);
    station->doorbell->station = station;
    eddy__loop_send(station->loop, &station->doorbell->message, answer_doorbell);
}

void eddy__shelf_poke_locked(eddy__shelf *shelf)
{
    eddy__station *station = shelf->branch->station;
    if (station == NULL || shelf->poked)
        return;
    shelf->poked = true;
    eddy__list_append(&station->inbox, &shelf->inbox_link);
    ring_locked(station);
}

void eddy__source_poke_waiting_locked(eddy__source *source)
{
    EDDY__EACH_SHELF(source, shelf) {
        if (shelf->waiting_since != EDDY_NEVER)
            eddy__shelf_poke_locked(shelf);
    }
}

static void on_detached(void *arg)
{
    eddy__member *member = arg;
    eddy__shelf *origin = member->shelf;
    eddy__shelf *destination = member->destination;
    eddy_loop_unref(member->uplink.loop);

    eddy__supply_lock();
    eddy__station *station = destination->branch->station;
    if (station) {
        eddy__tally(&origin->in_state[EDDY__MEMBER_MOVING], -1);
        member->shelf = destination;
        eddy__list_append(&station->arrivals, &member->shelf_link);
        ring_locked(station);
    }
    eddy__supply_unlock();
    if (station)
        return;

    /* That loop has gone meanwhile, and perhaps this one is going too. */
    destination->arriving--;
    eddy__conn_attach(member->uplink.server.conn, member->uplink.loop);
    eddy__list_append(&origin->members, &member->shelf_link);
    if (origin->branch->station)
        eddy__shelf_receive(member);
    else
        eddy__member_abandon(member);
}

void eddy__member_hand_over(eddy__member *member, eddy__shelf *destination)
{
    eddy__pool_count(&member->shelf->branch->local, EDDY__COUNT_HANDOVERS, 1);
    destination->arriving++;
    member->destination = destination;
    eddy__member_enter(member, EDDY__MEMBER_MOVING);
    eddy__link_remove(&member->shelf_link);
    eddy_loop_ref(member->uplink.loop);
    eddy__conn_detach(member->uplink.server.conn, on_detached, member);
}

static void on_tick(eddy__alarm *alarm)
{
    eddy__station *station = EDDY__OWNER(alarm, eddy__station, tick);
    EDDY__LIST_EACH(&station->branches, eddy__branch, link, branch)
        eddy__branch_upkeep(branch);
    if (!eddy__list_is_empty(&station->branches))
        eddy__alarm_set(station->loop, alarm, eddy_loop_now(station->loop) + TICK, on_tick);
}

void eddy__station_add(eddy__station *station, eddy__branch *branch)
{
    eddy__list_append(&station->branches, &branch->link);
    if (!eddy__alarm_is_set(&station->tick))
        eddy__alarm_set(station->loop, &station->tick, eddy_loop_now(station->loop) + TICK,
                        on_tick);
}

static void station_init(void *state, eddy_loop *loop)
{
    ((eddy__station *)state)->loop = loop;
}

static void station_destroy(void *state)
{
    eddy__station *station = state;
    /* First shut the door, so that nothing arrives behind our back. */
    eddy__supply_lock();
    EDDY__LIST_EACH(&station->branches, eddy__branch, link, branch)
        branch->station = NULL;
    if (station->doorbell)
        station->doorbell->station = NULL;
    eddy__supply_unlock();

    while (take_arrival(station))
        continue;
    EDDY__LIST_EACH(&station->branches, eddy__branch, link, branch)
        eddy__branch_retire(branch);
    eddy__alarm_stop(&station->tick);
}

eddy__station *eddy__station_here(void)
{
    static eddy__local_key key = {sizeof(eddy__station), station_init, station_destroy, 0};
    return eddy__loop_local(eddy_loop_current(), &key);
}

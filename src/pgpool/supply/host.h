/* The health and role of each host, and the choice among them. */
#ifndef EDDY_PGPOOL_SUPPLY_HOST_H
#define EDDY_PGPOOL_SUPPLY_HOST_H

#include <eddy/log.h>

#include "pgpool/supply/state.h"

void eddy__host_init(eddy__host *host, eddy__topology *topology, eddy__endpoint endpoint);

void eddy__host_log(const eddy__host *host, eddy_log_level level, const char *what,
                    const char *detail);
void eddy__host_emit(const eddy__host *host, eddy__pool_event_kind kind, uint32_t backend_pid,
                     const char *detail);

/* Whether its role allows new servers on it. */
bool eddy__host_is_eligible(const eddy__host *host, const eddy__database_options *options);

/* Whether the source with this index has a host that is up and eligible, and which is next. */
bool eddy__hosts_are_reachable(const eddy__route *route, unsigned source);
eddy__host *eddy__host_choose_locked(const eddy__route *route, unsigned source);

/* Whether it has one that is not suspect either. */
bool eddy__hosts_have_trusted(const eddy__route *route, unsigned source);

/* Has the next choice start behind this host. */
void eddy__host_pass_over_locked(const eddy__host *host);

/* Why the primary is not reachable. Returns since when. */
eddy_instant eddy__hosts_explain_locked(const eddy__route *route, eddy__failure *failure);

/* An operator has stepped in: every host gets a new chance. */
void eddy__hosts_forgive_locked(eddy__topology *topology);

/* A connect failed, or a working connection broke. `branch` is the caller's own. */
void eddy__host_note_failure(eddy__host *host, eddy__branch *branch, const eddy__failure *failure);
void eddy__host_note_fault(eddy__host *host, eddy__branch *branch, const char *reason);

/* A login is taking long. */
void eddy__host_note_delay(eddy__host *host);

/* A probe got an answer. Logins that began before `stuck_before` are started again. */
void eddy__host_note_answer(eddy__host *host, eddy_instant stuck_before);

void eddy__host_note_role(eddy__host *host, bool standby);

/* Servers at any other address are retired. */
void eddy__host_note_addresses(eddy__host *host, const eddy__address *addresses, size_t count);

/* The name without its first label, or NULL. */
const char *eddy__host_zone(const eddy__host *host);

#endif

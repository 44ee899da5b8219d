/* PROCESSES: the first process holds the ports and keeps that many others running. Each runs the
 * program afresh, so it shares no state, and a replacement runs whatever file is there by then. */
#ifndef EDDY_SERVICE_SUPERVISOR_H
#define EDDY_SERVICE_SUPERVISOR_H

#include "service/service.h"

/* The bytes on a process's link. The end of the link tells it to stop, so none outlives its
 * supervisor, and a signal sent to all of them at once does not count twice. */
enum {
    EDDY__LINK_READY = 'r',  /* to the supervisor */
    EDDY__LINK_RETIRE = 'x', /* from it */
};

/* Supervises until a signal ends it, and gives the exit code. */
int eddy__supervise(eddy_service *service);

/* Fills `*inherited` if a supervisor started this process. */
EDDY_MUST_CHECK eddy_status eddy__inheritance_take(eddy__inheritance *inherited);

#endif

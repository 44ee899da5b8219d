/* All of libeddy. */
#ifndef EDDY_EDDY_H
#define EDDY_EDDY_H

#include <eddy/arena.h>
#include <eddy/buffer.h>
#include <eddy/clock.h>
#include <eddy/log.h>
#include <eddy/loop.h>
#include <eddy/slice.h>
#include <eddy/status.h>

#endif

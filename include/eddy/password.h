/* Password hashing, off the loop. These calls wait, and end on time even while a hash is running.
 * They copy their arguments and wipe the copies. EDDY_EBUSY: the lane's queue is full. */
#ifndef EDDY_PASSWORD_H
#define EDDY_PASSWORD_H

#include <eddy/lane.h>
#include <eddy/stages.h>

enum {
    EDDY_PASSWORD_LIMIT = 72,     /* bytes; bcrypt would ignore any more */
    EDDY_PASSWORD_HASH_SIZE = 61, /* with the NUL */
};

/* Makes a bcrypt hash with a random salt. `cost` is from 4 to 31, or 0 for 10.
 * EDDY_EINVAL: the cost is out of range, or the password is too long or holds a NUL. */
EDDY_MUST_CHECK eddy_status eddy_password_hash(eddy_slice password, unsigned cost,
                                               char hash[EDDY_PASSWORD_HASH_SIZE]);

/* Compares in constant time. For an unknown user pass a `hash` whose data is NULL: that takes as
 * long as a hash of cost 10, and matches nothing. EDDY_EINVAL: `hash` is not a bcrypt hash. */
EDDY_MUST_CHECK eddy_status eddy_password_verify(eddy_slice password, eddy_slice hash,
                                                 bool *matches);

/* Derives `size` bytes, up to 1,024, with PBKDF2-HMAC. EDDY_EINVAL: a number is out of range. */
EDDY_MUST_CHECK eddy_status eddy_pbkdf2(eddy_slice password, eddy_slice salt, unsigned iterations,
                                        eddy_hash_kind kind, void *key, size_t size);

/* The lane "passwords", so that a burst of logins holds up no other work. It has a background
 * thread for each usable core and queues 1,024 jobs. It is never freed. */
eddy_lane *eddy_lane_passwords(void);

#endif

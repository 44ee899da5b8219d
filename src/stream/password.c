#include <eddy/password.h>
#include <eddy/task.h>
#include <eddy/threads.h>

#include "base/memory.h"
#include "stream/hash.h"

#include <crypt.h>
#include <limits.h>
#include <openssl/crypto.h>
#include <pthread.h>

enum {
    DEFAULT_COST = 10,
    LEAST_COST = 4,
    MOST_COST = 31,
    KEY_LIMIT = 1024,
};

/* It holds copies, because it may outlive its task. */
struct derivation {
    char *password, *salt;
    size_t password_len, salt_len;
    int iterations, size;
    eddy_hash_kind kind;
    char result[KEY_LIMIT];
};

static eddy_lane *lane;

static void make_lane(void)
{
    eddy_lane_options options = {
        .name = "passwords", .threads = eddy_usable_cores(), .background = true};
    if (eddy_lane_new(&options, &lane) != EDDY_OK)
        lane = eddy_lane_cpu(); /* the program took the name */
}

eddy_lane *eddy_lane_passwords(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_lane);
    return lane;
}

static struct derivation *derivation_new(eddy_slice password, eddy_slice salt)
{
    struct derivation *job = EDDY__NEW(struct derivation);
    job->password = eddy__copy(password);
    job->password_len = password.len;
    job->salt = eddy__copy(salt);
    job->salt_len = salt.len;
    return job;
}

static void derivation_free(void *arg)
{
    struct derivation *job = arg;
    explicit_bzero(job->password, job->password_len);
    explicit_bzero(job->result, sizeof(job->result));
    free(job->password);
    free(job->salt);
    free(job);
}

static eddy_status derive(struct derivation *job, eddy_task_fn run, void *out, size_t size)
{
    EDDY_TRY(eddy_lane_run_owned(eddy_lane_passwords(), run, job, derivation_free));
    memcpy(out, job->result, size);
    derivation_free(job);
    return EDDY_OK;
}

static eddy_status fail_not_bcrypt(void)
{
    return eddy_fail(EDDY_EINVAL, "the stored hash is not a bcrypt hash");
}

static eddy_status run_bcrypt(void *arg)
{
    struct derivation *job = arg;
    struct crypt_data work = {0};
    const char *hash = crypt_rn(job->password, job->salt, &work, sizeof(work));
    if (hash != NULL)
        memcpy(job->result, hash, EDDY_PASSWORD_HASH_SIZE);
    explicit_bzero(&work, sizeof(work));
    return hash ? EDDY_OK : fail_not_bcrypt();
}

static bool fits_bcrypt(eddy_slice password)
{
    return password.len == 0 ||
           (password.len <= EDDY_PASSWORD_LIMIT && !memchr(password.data, '\0', password.len));
}

eddy_status eddy_password_hash(eddy_slice password, unsigned cost,
                               char hash[EDDY_PASSWORD_HASH_SIZE])
{
    cost = cost ? cost : DEFAULT_COST;
    if (cost < LEAST_COST || cost > MOST_COST)
        return eddy_fail(EDDY_EINVAL, "bcrypt's cost must be from 4 to 31, not %u", cost);
    if (!fits_bcrypt(password))
        return eddy_fail(EDDY_EINVAL, "a password must be at most 72 bytes, without a NUL");
    char salt[16], setting[CRYPT_GENSALT_OUTPUT_SIZE];
    eddy__random(salt, sizeof(salt));
    EDDY__ASSERT(crypt_gensalt_rn("$2b$", cost, salt, sizeof(salt), setting, sizeof(setting)));
    return derive(derivation_new(password, eddy_slice_of(setting)), run_bcrypt, hash,
                  EDDY_PASSWORD_HASH_SIZE);
}

eddy_status eddy_password_verify(eddy_slice password, eddy_slice hash, bool *matches)
{
    char computed[EDDY_PASSWORD_HASH_SIZE];
    *matches = false;
    if (hash.data == NULL)
        return eddy_password_hash(EDDY_LITERAL(""), DEFAULT_COST, computed);
    if (hash.len != sizeof(computed) - 1 || !eddy_slice_starts(hash, "$2"))
        return fail_not_bcrypt();
    /* A password that cannot match costs the same, or it would tell known users from unknown. */
    EDDY_TRY(derive(derivation_new(eddy_slice_first(password, EDDY_PASSWORD_LIMIT), hash),
                    run_bcrypt, computed, sizeof(computed)));
    *matches = CRYPTO_memcmp(computed, hash.data, hash.len) == 0 && fits_bcrypt(password);
    return EDDY_OK;
}

static eddy_status run_pbkdf2(void *arg)
{
    struct derivation *job = arg;
    if (!PKCS5_PBKDF2_HMAC(job->password, (int)job->password_len, (unsigned char *)job->salt,
                           (int)job->salt_len, job->iterations, eddy__hash_algorithm(job->kind),
                           job->size, (unsigned char *)job->result))
        return eddy_fail(EDDY_ESYSTEM, "OpenSSL refused the PBKDF2 parameters");
    return EDDY_OK;
}

eddy_status eddy_pbkdf2(eddy_slice password, eddy_slice salt, unsigned iterations,
                        eddy_hash_kind kind, void *key, size_t size)
{
    if (iterations == 0 || iterations > INT_MAX)
        return eddy_fail(EDDY_EINVAL, "PBKDF2 cannot run %u iterations", iterations);
    if (size == 0 || size > KEY_LIMIT)
        return eddy_fail(EDDY_EINVAL, "PBKDF2 derives from 1 to 1024 bytes, not %zu", size);
    if (password.len > INT_MAX || salt.len > INT_MAX)
        return eddy_fail(EDDY_EINVAL, "the password or salt is over 2 GiB");
    struct derivation *job = derivation_new(password, salt);
    job->iterations = (int)iterations;
    job->size = (int)size;
    job->kind = kind;
    return derive(job, run_pbkdf2, key, size);
}

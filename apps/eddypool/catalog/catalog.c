#include "catalog/catalog.h"

#include <eddy/log.h>

#include "catalog/options.h"
#include "login/rules.h"
#include "pgpool/supply/report.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct catalog shared;

/* One for each database that has not gone yet, and one until the catalog is closed. */
static atomic_int unfinished = 1;
static eddy_callback on_finished;

struct catalog *catalog_lock(void)
{
    pthread_mutex_lock(&mutex);
    return &shared;
}

void catalog_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void count_finished(void *unused)
{
    if (atomic_fetch_sub(&unfinished, 1) == 1)
        on_finished(unused);
}

static struct user *obtain_user(struct catalog *catalog, const char *name)
{
    struct user *user =
        EDDY__TABLE_FIND(&catalog->users, eddy_slice_of(name), struct user, by_name);
    if (user != NULL)
        return user;
    user = EDDY__NEW(struct user);
    user->name = eddy__copy_text(name);
    user->quota = eddy__quota_new((uint32_t)limit_of_user_servers(catalog->config, name));
    eddy__table_add(&catalog->users, &user->by_name, eddy_slice_of(user->name));
    return user;
}

static void forget_user_if_unused(struct catalog *catalog, struct user *user)
{
    if (user->clients > 0 || user->pools > 0)
        return;
    eddy__table_remove(&catalog->users, &user->by_name);
    eddy__quota_free(user->quota);
    free(user->name);
    free(user);
}

static bool is_forced(const struct pool *pool)
{
    return eddy_slice_is(eddy_slice_of(pool->database->entry->user), pool->role->name);
}

/* NULL if the files have none, so that it must come with a client. */
static const char *configured_secret(const struct catalog *catalog, const struct pool *pool)
{
    const char *password = is_forced(pool) ? pool->database->entry->password : NULL;
    return password ? password : login_rules_secret(catalog->config->login, pool->role->name);
}

static void update_dormancy(struct pool *pool)
{
    bool wanted = pool->database->entry != NULL && (pool->clients > 0 || is_forced(pool));
    eddy__pool_set_dormant(pool->handle, !wanted);
}

static void note_use(struct pool *pool)
{
    pool->last_used = pool->database->last_used = eddy_clock_now();
    update_dormancy(pool);
}

static struct pool *obtain_pool(struct catalog *catalog, struct database *database,
                                const char *role)
{
    struct pool *pool =
        EDDY__TABLE_FIND(&database->pools, eddy_slice_of(role), struct pool, by_role);
    if (pool != NULL)
        return pool;
    pool = EDDY__NEW(struct pool);
    pool->database = database;
    pool->role = obtain_user(catalog, role);
    pool->role->pools++;
    eddy__pool_options options = options_for_pool(catalog->config, database->entry, role);
    pool->handle = eddy__pool_new(database->handle, role, pool->role->quota, &options);
    eddy__pool_set_secret(pool->handle, configured_secret(catalog, pool));
    eddy__table_add(&database->pools, &pool->by_role, eddy_slice_of(pool->role->name));
    catalog->pool_count++;
    note_use(pool);
    return pool;
}

static void free_pool(struct catalog *catalog, struct pool *pool)
{
    eddy__table_remove(&pool->database->pools, &pool->by_role);
    catalog->pool_count--;
    eddy__pool_free(pool->handle);
    pool->role->pools--;
    forget_user_if_unused(catalog, pool->role);
    free(pool);
}

void catalog_apply_pause(struct catalog *catalog, struct database *database)
{
    if (catalog->paused || database->paused)
        eddy__database_pause(database->handle);
    else if (eddy__database_is_paused(database->handle))
        eddy__database_resume(database->handle);
}

static void configure_database(struct catalog *catalog, struct database *database,
                               const struct database_entry *entry)
{
    database->entry = entry;
    database->automatic = strcmp(entry->entry.name, WILDCARD_DATABASE) == 0;
    eddy_arena *scratch = eddy_arena_new();
    eddy__database_options options =
        options_for_database(catalog->config, entry, database->name, scratch);
    if (database->handle == NULL)
        database->handle = eddy__database_new(&options);
    else
        eddy__database_configure(database->handle, &options);
    eddy_arena_free(scratch);

    EDDY__TABLE_EACH(&database->pools, struct pool, by_role, pool) {
        eddy__pool_options sizes = options_for_pool(catalog->config, entry, pool->role->name);
        eddy__pool_configure(pool->handle, &sizes);
        const char *secret = configured_secret(catalog, pool);
        if (secret != NULL)
            eddy__pool_set_secret(pool->handle, secret);
        update_dormancy(pool);
    }
}

struct database *catalog_database(struct catalog *catalog, const char *name)
{
    struct database *database =
        EDDY__TABLE_FIND(&catalog->databases, eddy_slice_of(name), struct database, by_name);
    if (database != NULL)
        return database;
    const struct database_entry *entry = config_database(catalog->config, name);
    if (entry == NULL) {
        eddy_fail(EDDY_ENOTFOUND, "no such database: %s", name);
        return NULL;
    }
    bool automatic = strcmp(entry->entry.name, WILDCARD_DATABASE) == 0;
    if (automatic && catalog->databases.count >= AUTOMATIC_DATABASE_LIMIT) {
        eddy_fail(EDDY_ELIMIT, "too many databases are in use to add another: %s", name);
        return NULL;
    }
    database = EDDY__NEW(struct database);
    database->name = eddy__copy_text(name);
    database->last_used = eddy_clock_now();
    unfinished++;
    configure_database(catalog, database, entry);
    catalog_apply_pause(catalog, database);
    if (catalog->draining)
        eddy__database_drain(database->handle, EDDY_NEVER);
    eddy__table_add(&catalog->databases, &database->by_name, eddy_slice_of(database->name));
    return database;
}

static void retire(struct catalog *catalog, struct database *database)
{
    database->entry = NULL;
    eddy__table_remove(&catalog->databases, &database->by_name);
    eddy__list_append(&catalog->retired, &database->retired);
    eddy__database_drain(database->handle, EDDY_NEVER);
}

static void free_retired(struct catalog *catalog)
{
    EDDY__LIST_EACH(&catalog->retired, struct database, retired, database) {
        EDDY__TABLE_EACH(&database->pools, struct pool, by_role, pool) {
            if (pool->clients == 0 && pool->lookups == 0)
                free_pool(catalog, pool);
        }
        if (database->pools.count > 0)
            continue;
        eddy__link_remove(&database->retired);
        eddy__database_free(database->handle, count_finished, NULL);
        eddy__table_free(&database->pools);
        free(database->name);
        free(database);
    }
}

void catalog_apply(const struct config *config)
{
    struct catalog *catalog = catalog_lock();
    const struct config *old = catalog->config;
    catalog->config = config_retain(config);

    EDDY__TABLE_EACH(&catalog->users, struct user, by_name, user)
        eddy__quota_set_limit(user->quota, (uint32_t)limit_of_user_servers(config, user->name));
    EDDY__TABLE_EACH(&catalog->databases, struct database, by_name, database) {
        const struct database_entry *entry = config_database(config, database->name);
        if (entry && (database->automatic || strcmp(entry->entry.name, database->name) == 0)) {
            configure_database(catalog, database, entry);
        } else {
            eddy_log(EDDY_LOG_WARNING,
                     "dropping database '%s' as it does not exist anymore or inactive "
                     "auto-database",
                     database->name);
            eddy__database_kill(database->handle, "database removed");
            retire(catalog, database);
        }
    }
    ENTRIES_EACH(&config->databases, struct database_entry, entry) {
        if (strcmp(entry->entry.name, WILDCARD_DATABASE) != 0)
            catalog_database(catalog, entry->entry.name);
    }
    catalog_unlock();
    config_release(old);
}

void catalog_open_standing_pools(void)
{
    struct catalog *catalog = catalog_lock();
    EDDY__TABLE_EACH(&catalog->databases, struct database, by_name, database) {
        const struct database_entry *entry = database->entry;
        if (entry->user && options_for_pool(catalog->config, entry, entry->user).min_size > 0)
            obtain_pool(catalog, database, entry->user);
    }
    catalog_unlock();
}

static bool has_expired(eddy_instant last_used, eddy_duration timeout)
{
    return timeout > 0 && eddy_clock_now() - last_used >= timeout;
}

static void sweep_database(struct catalog *catalog, struct database *database)
{
    const struct settings *settings = &catalog->config->settings;
    bool used = database->paused || database->disabled;
    EDDY__TABLE_EACH(&database->pools, struct pool, by_role, pool) {
        if (pool->clients > 0 || pool->lookups > 0)
            used = true;
        else if (eddy__pool_report_of(pool->handle).servers > 0)
            pool->last_used = eddy_clock_now();
        else if (has_expired(pool->last_used, settings->pool_idle_timeout) &&
                 !(is_forced(pool) &&
                   options_for_pool(catalog->config, database->entry, pool->role->name).min_size))
            free_pool(catalog, pool);
    }
    if (database->automatic && !used &&
        has_expired(database->last_used, settings->autodb_idle_timeout))
        retire(catalog, database);
}

void catalog_sweep(void)
{
    struct catalog *catalog = catalog_lock();
    EDDY__TABLE_EACH(&catalog->databases, struct database, by_name, database) {
        if (database->automatic || catalog->config->settings.pool_idle_timeout > 0)
            sweep_database(catalog, database);
    }
    free_retired(catalog);
    catalog_unlock();
}

void catalog_close(eddy_callback done)
{
    struct catalog *catalog = catalog_lock();
    on_finished = done;
    EDDY__TABLE_EACH(&catalog->databases, struct database, by_name, database) {
        eddy__database_kill(database->handle, "server shutting down");
        retire(catalog, database);
    }
    free_retired(catalog);
    eddy__table_free(&catalog->databases);
    eddy__table_free(&catalog->users);
    config_release(catalog->config);
    catalog->config = NULL;
    catalog_unlock();
    count_finished(NULL);
}

static bool is_full(int count, int limit)
{
    return limit > 0 && count >= limit;
}

static void pass_credentials(const struct catalog *catalog, struct pool *pool,
                             const struct login_result *login)
{
    bool has_password = is_forced(pool) && pool->database->entry->password != NULL;
    if (has_password || strcmp(pool->role->name, login->user) != 0 || login->secret == NULL)
        return;
    /* A login that began before a reload must not bring the old secret back. */
    const char *configured = configured_secret(catalog, pool);
    if (configured && !eddy__secret_equal(eddy_slice_of(configured), eddy_slice_of(login->secret)))
        return;
    eddy__pool_set_secret(pool->handle, login->secret);
    if (login->keys != NULL)
        eddy__pool_set_scram_keys(pool->handle, login->keys);
}

static eddy_status take_seat(struct catalog *catalog, const struct login_result *login,
                             struct seat *seat)
{
    struct database *database = catalog_database(catalog, login->database);
    if (database == NULL)
        return EDDY_ENOTFOUND;
    if (database->disabled)
        return eddy_fail(EDDY_EDENIED, "database \"%s\" is disabled", database->name);
    if (is_full(database->clients, limit_of_database_clients(catalog->config, database->entry)))
        return eddy_fail(EDDY_ELIMIT, "client connections exceeded (max_db_client_connections)");
    struct user *user = obtain_user(catalog, login->user);
    if (is_full(user->clients, limit_of_user_clients(catalog->config, user->name)))
        return eddy_fail(EDDY_ELIMIT, "client connections exceeded (max_user_client_connections)");

    const char *forced = database->entry->user;
    struct pool *pool = obtain_pool(catalog, database, forced ? forced : user->name);
    pass_credentials(catalog, pool, login);
    database->clients++;
    user->clients++;
    pool->clients++;
    pool->logins++;
    note_use(pool);
    *seat = (struct seat){pool, user};
    return EDDY_OK;
}

eddy_status catalog_seat(const struct login_result *login, struct seat *seat)
{
    eddy_status status = take_seat(catalog_lock(), login, seat);
    catalog_unlock();
    return status;
}

void catalog_unseat(const struct seat *seat)
{
    struct catalog *catalog = catalog_lock();
    seat->pool->database->clients--;
    seat->pool->clients--;
    note_use(seat->pool);
    seat->user->clients--;
    forget_user_if_unused(catalog, seat->user);
    catalog_unlock();
}

bool catalog_session_options(const struct seat *seat, eddy__session_options *options)
{
    const struct catalog *catalog = catalog_lock();
    const struct database_entry *entry = seat->pool->database->entry;
    if (entry != NULL)
        *options = options_for_session(catalog->config, entry, seat->user->name);
    catalog_unlock();
    return entry != NULL;
}

struct pool *catalog_borrow_pool(const char *database, const char *role)
{
    struct catalog *catalog = catalog_lock();
    struct database *found = catalog_database(catalog, database);
    struct pool *pool = NULL;
    if (found != NULL && found->disabled) {
        eddy_fail(EDDY_EDENIED, "authentication database \"%s\" is disabled", database);
    } else if (found != NULL) {
        pool = obtain_pool(catalog, found, role);
        pool->lookups++;
    }
    catalog_unlock();
    return pool;
}

void catalog_return_pool(struct pool *pool)
{
    catalog_lock();
    pool->lookups--;
    note_use(pool);
    catalog_unlock();
}

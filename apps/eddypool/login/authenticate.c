/* From a start-up packet to a verdict: choose the method, find the secret, check the proof. */
#include "login/attempt.h"
#include "login/auth_query.h"
#include "login/directory.h"
#include "login/pam.h"

#include <pthread.h>
#include <pwd.h>
#include <unistd.h>

#define CONFIG_ERROR "bouncer config error"

enum {
    /* They mostly wait: for a directory, or out PAM's delay after a wrong password. */
    ACCOUNT_THREADS = 16,
    ACCOUNT_QUEUE_LIMIT = 16384,
    PASSWD_ENTRY_LIMIT = 16384,
};

static eddy_lane *account_lane;

static void make_account_lane(void)
{
    eddy_lane_options options = {
        .name = "accounts", .threads = ACCOUNT_THREADS, .queue_limit = ACCOUNT_QUEUE_LIMIT};
    eddy_status status = eddy_lane_new(&options, &account_lane);
    EDDY__ASSERT(status == EDDY_OK);
}

static bool is_for_console(const struct login *login)
{
    return strcmp(login->startup.database, CONSOLE_DATABASE) == 0;
}

static const char *secret_of(const struct login *login)
{
    return login->listed ? login->listed->secret : login->queried_secret;
}

static void admit_as(struct login *login, enum console_access console)
{
    static const char *const replication[] = {
        [REPLICATION_LOGICAL] = "database", [REPLICATION_PHYSICAL] = "true"};
    const eddy__challenge *challenge = &login->challenge;
    const char *secret = secret_of(login);
    /* Keys for a salt of our own invention would be of no use to a server. */
    bool pass_keys = challenge->keys.has_client_key && secret != NULL &&
                     eddy__secret_kind_of(secret) == EDDY__SECRET_SCRAM;
    struct login_result result = {
        .database = login->startup.database,
        .user = login->startup.user,
        .replication = replication[login->startup.replication],
        .console = console,
        .settings = login->startup.settings,
        .setting_count = login->startup.setting_count,
        .secret = challenge->method == EDDY__CHALLENGE_EXTERNAL ? challenge->password : secret,
        .keys = pass_keys ? &challenge->keys : NULL,
    };
    login_accept(login, &result);
}

static void admit(struct login *login)
{
    const struct settings *settings = &login->config->settings;
    const char *user = login->startup.user;
    if (!is_for_console(login))
        admit_as(login, CONSOLE_NONE);
    else if (name_list_has(settings->admin_users, user))
        admit_as(login, CONSOLE_ADMIN);
    else if (name_list_has(settings->stats_users, user) || settings->auth_type == AUTH_ANY)
        admit_as(login, CONSOLE_STATS);
    else
        login_refuse(login, "not allowed");
}

static void admit_if(struct login *login, bool proven, const char *refusal)
{
    if (proven)
        admit(login);
    else
        login_refuse(login, refusal);
}

static void begin_waiting(struct login *login)
{
    login->stage = LOGIN_WAITING;
    eddy__conn_pause(login->conn);
}

static void end_waiting(struct login *login)
{
    login->stage = LOGIN_ASKING;
    eddy__conn_resume(login->conn);
}

/* Work on a lane. It may use the challenge, the arena and whatever never changes. */

static void derive_keys(void *arg)
{
    struct login *login = arg;
    eddy__challenge *challenge = &login->challenge;
    /* When many clients of one user arrive together, those further back find the keys ready. */
    bool cacheable = challenge->method == EDDY__CHALLENGE_SCRAM && login->listed != NULL;
    eddy__scram_keys known;
    if (cacheable && listed_user_recall_keys(login->listed, &known) &&
        eddy__scram_same_salt(&known, &challenge->keys)) {
        challenge->keys = known;
        explicit_bzero(&known, sizeof(known));
        return;
    }
    eddy__scram_derive(challenge->password, &challenge->keys);
    if (cacheable)
        listed_user_remember_keys(login->listed, &challenge->keys);
}

static eddy_status check_peer(struct login *login)
{
    struct passwd entry, *found = NULL;
    getpwuid_r(login->peer.uid, &entry, eddy_arena_alloc(login->arena, PASSWD_ENTRY_LIMIT),
               PASSWD_ENTRY_LIMIT, &found);
    if (found == NULL)
        return eddy_fail(EDDY_EDENIED, "no system user has uid %u", login->peer.uid);
    if (!ident_allows(&login->config->login->ident, login->method->map, found->pw_name,
                      login->startup.user))
        return eddy_fail(EDDY_EDENIED, "system user %s may not log in as %s", found->pw_name,
                         login->startup.user);
    return EDDY_OK;
}

static void check_account(void *arg)
{
    struct login *login = arg;
    const char *user = login->startup.user, *password = login->challenge.password;
    eddy_status status;
    if (login->method->kind == METHOD_PEER)
        status = check_peer(login);
    else if (login->method->kind == METHOD_LDAP)
        status = directory_check(login->method->directory, user, password);
    else
        status = pam_login_check(user, password, eddy__address_host(&login->address).text);
    if (status != EDDY_OK)
        login->refusal = eddy_arena_copy(login->arena, eddy_slice_of(eddy_last_error()));
}

/* Back on the loop. */

static void follow_verdict(struct login *login, eddy__verdict verdict);

/* False if the login ended while its job ran. */
static bool take_job_back(struct login *login)
{
    login->job = NULL;
    if (login->stage == LOGIN_ENDED)
        return false;
    end_waiting(login);
    return true;
}

static void on_keys_derived(void *arg)
{
    struct login *login = arg;
    if (take_job_back(login))
        follow_verdict(login,
                       eddy__challenge_resume(&login->challenge, eddy__conn_output(login->conn)));
    login_let_go(login);
}

static void on_account_checked(void *arg)
{
    static const char *const refusals[] = {[METHOD_PEER] = "unix socket login rejected",
                                           [METHOD_LDAP] = "LDAP authentication failed",
                                           [METHOD_PAM] = "PAM authentication failed"};
    struct login *login = arg;
    if (take_job_back(login)) {
        if (login->refusal != NULL)
            login_log(login, EDDY_LOG_WARNING, "%s", login->refusal);
        admit_if(login, login->refusal == NULL, refusals[login->method->kind]);
    }
    login_let_go(login);
}

static void submit(struct login *login, eddy_lane *lane, eddy_callback work, eddy_callback done)
{
    if (eddy_lane_submit(lane, work, done, login, &login->job) != EDDY_OK) {
        login->job = NULL;
        login_refuse(login, "too many logins in progress");
        return;
    }
    login_hold(login);
    begin_waiting(login);
}

static void submit_account_check(struct login *login)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_account_lane);
    submit(login, account_lane, check_account, on_account_checked);
}

static void refuse_password(struct login *login)
{
    const char *reason = eddy_arena_copy(login->arena, eddy_slice_of(eddy_last_error()));
    if (login->challenge.method == EDDY__CHALLENGE_SCRAM) /* PgBouncer's line, for log alerts */
        login_log(login, EDDY_LOG_ERROR, "password authentication failed");
    login_refuse(login, reason);
}

static void follow_verdict(struct login *login, eddy__verdict verdict)
{
    if (verdict == EDDY__VERDICT_PASSED)
        admit(login);
    else if (verdict == EDDY__VERDICT_FAILED)
        refuse_password(login);
    else if (verdict == EDDY__VERDICT_DERIVE)
        submit(login, eddy_lane_cpu(), derive_keys, on_keys_derived);
    else if (verdict == EDDY__VERDICT_YOURS)
        submit_account_check(login);
}

void authenticate_answer(struct login *login, eddy_slice body)
{
    follow_verdict(login,
                   eddy__challenge_check(&login->challenge, body, eddy__conn_output(login->conn)));
}

static void ask(struct login *login, eddy__challenge_method method)
{
    const char *secret = secret_of(login);
    if (method == EDDY__CHALLENGE_MD5 && secret == NULL && login->config->login->scram_is_usual)
        method = EDDY__CHALLENGE_SCRAM;
    if (method == EDDY__CHALLENGE_SCRAM && secret != NULL &&
        eddy__secret_kind_of(secret) == EDDY__SECRET_MD5)
        login_log(login, EDDY_LOG_ERROR, "SCRAM authentication failed: user has MD5 secret");

    eddy__challenge *challenge = &login->challenge;
    challenge->method = method;
    challenge->user = login->startup.user;
    challenge->secret = secret;
    challenge->iterations = (uint32_t)login->config->settings.scram_iterations;
    if (method == EDDY__CHALLENGE_SCRAM && login->listed != NULL)
        listed_user_recall_keys(login->listed, &challenge->keys);
    eddy__challenge_begin(challenge, eddy__conn_output(login->conn));
    login->stage = LOGIN_ASKING;
}

static bool certificate_allows(struct login *login)
{
    eddy_buffer name = {0};
    bool shown = eddy__conn_tls_peer_name(login->conn, &name);
    bool allows = shown && ident_allows(&login->config->login->ident, login->method->map,
                                        eddy_buffer_text(&name), login->startup.user);
    if (!allows)
        login_log(login, EDDY_LOG_ERROR, "%s",
                  shown ? "TLS certificate name mismatch" : "TLS client certificate required");
    eddy_buffer_free(&name);
    return allows;
}

/* For the methods that need the user to be in auth_file or auth_query's answer. */
static void check_user(struct login *login, bool known)
{
    if (!known)
        login_log(login, EDDY_LOG_INFO, "no such user: %s", login->startup.user);
    switch (login->method->kind) {
    case METHOD_TRUST:
        admit_if(login, known, "\"trust\" authentication failed");
        break;
    case METHOD_CERT:
        admit_if(login, certificate_allows(login) && known, "certificate authentication failed");
        break;
    case METHOD_PEER:
        if (known && eddy__conn_peer_credentials(login->conn, &login->peer))
            submit_account_check(login);
        else
            login_refuse(login, "unix socket login rejected");
        break;
    case METHOD_PASSWORD:
        ask(login, EDDY__CHALLENGE_PASSWORD);
        break;
    default:
        ask(login, login->method->kind == METHOD_MD5 ? EDDY__CHALLENGE_MD5 : EDDY__CHALLENGE_SCRAM);
    }
}

static void stop_query(struct login *login)
{
    if (login->query == NULL)
        return;
    auth_query_free(login->query);
    login->query = NULL;
    login->handler->release_auth_pool(login->owner, login->auth_pool);
}

static void on_query_done(void *arg, enum auth_query_outcome outcome, const char *text)
{
    struct login *login = arg;
    login_hold(login);
    end_waiting(login);
    if (outcome == AUTH_QUERY_NO_SERVER) {
        login_refuse(login, text);
    } else if (outcome == AUTH_QUERY_FAULT) {
        login_log(login, EDDY_LOG_ERROR, "%s", text);
        login_refuse(login, CONFIG_ERROR);
    } else {
        if (text != NULL)
            login->config->login->scram_is_usual = eddy__secret_kind_of(text) == EDDY__SECRET_SCRAM;
        login->queried_secret = eddy__copy_text(text);
        stop_query(login);
        check_user(login, outcome == AUTH_QUERY_FOUND);
    }
    login_let_go(login);
}

static void query_user(struct login *login, const char *database, const char *auth_user,
                       const char *sql)
{
    if (strcmp(database, CONSOLE_DATABASE) == 0 || !config_database(login->config, database)) {
        login_log(login, EDDY_LOG_ERROR, "authentication database \"%s\" is not configured",
                  database);
        login_refuse(login, CONFIG_ERROR);
        return;
    }
    login->auth_pool = login->handler->acquire_auth_pool(login->owner, database, auth_user);
    if (login->auth_pool == NULL) {
        login_refuse(login, eddy_last_error());
        return;
    }
    login->query =
        auth_query_start(login->auth_pool, sql, login->startup.user, on_query_done, login);
    begin_waiting(login);
}

static void find_user(struct login *login, const struct database_entry *entry)
{
    const struct settings *settings = &login->config->settings;
    const char *auth_user = entry && entry->auth_user ? entry->auth_user : settings->auth_user;
    const char *sql = entry && entry->auth_query ? entry->auth_query : settings->auth_query;
    const char *database = entry && entry->auth_dbname ? entry->auth_dbname : settings->auth_dbname;
    if (database == NULL && entry != NULL)
        database = login->startup.database;

    login->listed = userlist_find(&login->config->login->users, login->startup.user);
    if (login->listed == NULL && auth_user != NULL && sql != NULL && database != NULL)
        query_user(login, database, auth_user, sql);
    else
        check_user(login, login->listed != NULL);
}

static void log_attempt(struct login *login)
{
    static const char *const replication[] = {[REPLICATION_NONE] = "no",
                                              [REPLICATION_LOGICAL] = "database",
                                              [REPLICATION_PHYSICAL] = "yes"};
    eddy_buffer tls = {0};
    if (!eddy__conn_tls_describe(login->conn, &tls))
        eddy_buffer_append_text(&tls, "no");
    login_log(login, EDDY_LOG_INFO, "login attempt: db=%s user=%s tls=%s replication=%s",
              login->startup.database, login->startup.user, eddy_buffer_text(&tls),
              replication[login->startup.replication]);
    eddy_buffer_free(&tls);
}

/* Whoever runs the process can already do anything that its console can. */
static bool is_own_account(struct login *login)
{
    return is_for_console(login) && strcmp(login->startup.user, CONSOLE_DATABASE) == 0 &&
           eddy__conn_peer_credentials(login->conn, &login->peer) && login->peer.uid == getuid();
}

static const struct method *choose_method(const struct login *login)
{
    const struct login_rules *rules = login->config->login;
    if (login->config->settings.auth_type != AUTH_HBA)
        return &rules->method;
    struct hba_client client = {
        .address = &login->address,
        .tls = eddy__conn_is_tls(login->conn),
        /* The console ignores the request, so a rule for replication must not open it. */
        .physical_replication =
            login->startup.replication == REPLICATION_PHYSICAL && !is_for_console(login),
        .database = login->startup.database,
        .user = login->startup.user,
    };
    return hba_match(&rules->hba, &client);
}

void authenticate_begin(struct login *login)
{
    bool logs = login->config->settings.log_connections;
    if (logs)
        log_attempt(login);
    const struct database_entry *entry =
        is_for_console(login) ? NULL : config_database(login->config, login->startup.database);
    login->method = choose_method(login);

    if (is_own_account(login)) {
        if (logs)
            login_log(login, EDDY_LOG_INFO, "pgbouncer access from unix socket");
        admit_as(login, CONSOLE_ADMIN);
    } else if (login->method == NULL) {
        login_refuse(login, "no authentication method is found");
    } else if (login->method->kind == METHOD_REJECT) {
        login_refuse(login, "login rejected");
    } else if (login->method->kind == METHOD_ANY) {
        bool has_role = entry == NULL || entry->user != NULL;
        if (!has_role)
            login_log(login, EDDY_LOG_ERROR, "auth_type=any requires forced user");
        admit_if(login, has_role, CONFIG_ERROR);
    } else if (login->method->kind == METHOD_LDAP || login->method->kind == METHOD_PAM) {
        ask(login, EDDY__CHALLENGE_EXTERNAL);
    } else {
        find_user(login, entry);
    }
}

void authenticate_stop(struct login *login)
{
    stop_query(login);
    if (login->job != NULL && eddy_lane_cancel(login->job)) {
        login->job = NULL;
        login->holds--; /* the job's; the caller has another */
    }
}

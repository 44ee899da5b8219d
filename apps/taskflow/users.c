/* Registering and logging in. */
#include "taskflow.h"

#define TOKEN_SECONDS 3600

static const char register_sql[] =
    "WITH u AS (INSERT INTO users (email, name, password_hash)"
    "    VALUES (lower($1 COLLATE \"C\"), $2, $3) ON CONFLICT (email) DO NOTHING RETURNING *),"
    "  p AS (INSERT INTO projects (name) SELECT 'Personal' FROM u RETURNING id),"
    "  m AS (INSERT INTO project_members SELECT p.id, u.id FROM p, u) "
    "SELECT u.id, u.email, u.name, u.created_at AS \"createdAt\", p.id AS \"projectId\" FROM u, p";

static const char login_sql[] =
    "SELECT id, password_hash FROM users WHERE email = lower($1 COLLATE \"C\")";

static const char *check_email(const eddy_json_value *value)
{
    const char *email = eddy_json_get_text(value, NULL, "");
    for (const char *c = email; *c != '\0'; c++)
        if (*c < '!' || *c > '~')
            return "must be visible ASCII";
    const char *at = strchr(email, '@');
    return at && at > email && at[1] != '\0' && !strchr(at + 1, '@') ? NULL
                                                                     : "must have one inner @";
}

static const char *check_password(const eddy_json_value *value)
{
    return eddy_json_get_slice(value, NULL).len <= EDDY_PASSWORD_LIMIT ? NULL : "is over 72 bytes";
}

static eddy_status register_user(eddy_request *request, void *arg)
{
    static const eddy_json_field fields[] = {
        {"email", EDDY_JSON_STRING, .max = 254, .check = check_email},
        {"name", EDDY_JSON_STRING, .min = 1, .max = 100},
        {"password", EDDY_JSON_STRING, .min = 8, .check = check_password},
        {0},
    };
    const struct app *app = arg;
    const eddy_json_value *body;
    EDDY_TRY(eddy_request_json(request, fields, &body));

    char hash[EDDY_PASSWORD_HASH_SIZE];
    EDDY_TRY(eddy_password_hash(eddy_json_get_slice(body, "password"), 10, hash));
    const eddy_pg_row *user;
    eddy_sql insert =
        EDDY_SQL(register_sql, eddy_pg_field(body, "email"), eddy_pg_field(body, "name"), hash);
    EDDY_TRY(eddy_pg_query_row(app->db, insert, &user));
    if (user == NULL)
        return eddy_reply_error(request, 409, "The email is already registered");
    return reply_row(request, 201, user);
}

static eddy_status log_in(eddy_request *request, void *arg)
{
    static const eddy_json_field fields[] = {
        {"email", EDDY_JSON_STRING, .min = 1, .max = 254},
        {"password", EDDY_JSON_STRING, .min = 1, .max = 72},
        {0},
    };
    const struct app *app = arg;
    const eddy_json_value *body;
    EDDY_TRY(eddy_request_json(request, fields, &body));

    const eddy_pg_row *user;
    EDDY_TRY(eddy_pg_query_row(app->db, EDDY_SQL(login_sql, eddy_pg_field(body, "email")), &user));
    const char *id = NULL;
    eddy_slice hash = {0}; /* checking none takes as long, so the time gives no email away */
    if (user != NULL)
        EDDY_TRY(EDDY_PG_SCAN(user, &id, &hash));
    bool matches;
    EDDY_TRY(eddy_password_verify(eddy_json_get_slice(body, "password"), hash, &matches));
    if (!matches)
        return eddy_reply_error(request, 401, "Wrong email or password");

    const char *token =
        eddy_jwt_sign(app->jwt, eddy_task_arena(), id, EDDY_SECONDS(TOKEN_SECONDS), NULL);
    eddy_json *json = eddy_reply_json(request, 200);
    eddy_json_object(json, NULL);
    eddy_json_text(json, "token", token);
    eddy_json_int(json, "expiresIn", TOKEN_SECONDS);
    eddy_json_end_object(json);
    return EDDY_OK;
}

void add_user_routes(eddy_router *api, struct app *app)
{
    eddy_route(api, "POST /users", register_user, app);
    eddy_route(api, "POST /login", log_in, app);
}

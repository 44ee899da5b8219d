/* The statements of tasks.c. */
#ifndef TASKFLOW_TASK_SQL_H
#define TASKFLOW_TASK_SQL_H

#include "sql.h"

/* clang-format off */

#define COLUMNS_WITH(project_name, tags)                                                           \
    "t.id, t.title, t.description, t.status,"                                                      \
    "t.due_at AS \"dueAt\", t.created_at AS \"createdAt\", t.updated_at AS \"updatedAt\","         \
    "t.author_id AS \"author.id\", " USER_NAME("t.author_id") " AS \"author.name\","               \
    "t.assignee_id AS \"assignee.id\", " USER_NAME("t.assignee_id") " AS \"assignee.name\","       \
    "t.project_id AS \"project.id\", " project_name " AS \"project.name\", " tags " AS tags"
#define COLUMNS COLUMNS_WITH(PROJECT_NAME("t.project_id"), TAGS)

/* Reads at most one page from each of the caller's projects, however deep the cursor is.
 * $1 caller, $2 after, $3 rows, $4 and $5 the range of project ids, $6 status. */
#define LIST(filter)                                                                               \
    "WITH mine AS MATERIALIZED ("                                                                  \
    "  SELECT project_id, " PROJECT_NAME("project_id") " FROM project_members"                     \
    "  WHERE user_id = $1 AND project_id BETWEEN $4 AND $5) "                                      \
    "SELECT " COLUMNS_WITH("t.name", TAGS) " FROM ("                                               \
    "  SELECT t.*, mine.name FROM mine, LATERAL ("                                                 \
    "    SELECT * FROM tasks WHERE project_id = mine.project_id AND id > $2 " filter               \
    "    ORDER BY id LIMIT $3) t"                                                                  \
    "  ORDER BY t.id LIMIT $3) t "                                                                 \
    "ORDER BY t.id"

static const char list_sql[] = LIST("");
static const char list_by_status_sql[] = LIST("AND status = $6");

static const char get_sql[] = "SELECT " COLUMNS " FROM tasks t WHERE " IS_CALLERS_TASK;

/* One statement, so one round trip and one transaction. $7 is the sorted tags. */
static const char create_sql[] =
    "WITH t AS ("
    "    INSERT INTO tasks (author_id, project_id, title, description, status, due_at)"
    "    SELECT $1::int, $2::int, $3::text, $4::text, $5::text, $6::timestamptz"
    "    WHERE " IS_MEMBER("$2", "$1") " RETURNING *),"
    "  wanted AS (SELECT t.id, tag FROM t, unnest($7::text[]) tag),"
    "  new_tags AS (INSERT INTO tags SELECT tag FROM wanted ON CONFLICT DO NOTHING),"
    "  links AS (INSERT INTO task_tags SELECT id, tag FROM wanted) "
    "SELECT " COLUMNS_WITH(PROJECT_NAME("t.project_id"), "$7::text[]") " FROM t";

static const char patch_sql[] =
    "UPDATE tasks t SET title = coalesce($3, title), description = coalesce($4, description),"
    "  status = coalesce($5, status), due_at = CASE WHEN $6 THEN $7 ELSE due_at END,"
    "  updated_at = now() "
    "WHERE " IS_CALLERS_TASK " RETURNING id";

static const char clear_tags_sql[] = "DELETE FROM task_tags WHERE task_id = $1";

static const char add_tags_sql[] =
    "WITH new_tags AS (INSERT INTO tags SELECT unnest($2::text[]) ON CONFLICT DO NOTHING) "
    "INSERT INTO task_tags SELECT $1, unnest($2::text[])";

static const char lock_sql[] =
    "SELECT t.assignee_id, $3::int IS NULL OR " IS_MEMBER("t.project_id", "$3") " "
    "FROM tasks t WHERE " IS_CALLERS_TASK " FOR NO KEY UPDATE OF t";

static const char assign_sql[] =
    "WITH t AS (UPDATE tasks SET assignee_id = $3, updated_at = now() WHERE id = $1 RETURNING *),"
    "  history AS (INSERT INTO task_history (task_id, actor_id, old_assignee_id, new_assignee_id)"
    "    VALUES ($1, $2, $4, $3)) "
    "SELECT " COLUMNS " FROM t";

static const char delete_sql[] = "DELETE FROM tasks t WHERE " IS_CALLERS_TASK " RETURNING id";

/* clang-format on */

#endif

/* Pieces of SQL that several routes share. A result's column names are the keys of its JSON. Small
 * lookups are scalar subqueries, so that a generic plan cannot turn them into hash joins. */
#ifndef TASKFLOW_SQL_H
#define TASKFLOW_SQL_H

#define IS_MEMBER(project, user)                                                                   \
    "EXISTS (SELECT FROM project_members WHERE project_id = " project " AND user_id = " user ")"
#define USER_NAME(id) "(SELECT name FROM users WHERE id = " id ")"
#define PROJECT_NAME(id) "(SELECT name FROM projects WHERE id = " id ")"

/* These speak of a row `t` of tasks. */
#define TAGS "ARRAY(SELECT tag FROM task_tags WHERE task_id = t.id ORDER BY tag)"
#define IS_CALLERS_TASK "t.id = $1 AND " IS_MEMBER("t.project_id", "$2")

#endif

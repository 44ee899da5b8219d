#include "pgpool/sql/catalog.h"

#include <eddy/arena.h>

#include "base/table.h"
#include "pgpool/sql/reads.h"
#include "pgwire/decode.h"

/* What the query finds wrong with a name. Those from OPERATOR on concern the whole database. */
enum finding {
    NOT_A_TABLE,
    ROW_SECURITY,
    FOREIGN_CHILD,
    ENCODING,
    UNLOGGED,
    FUNCTION_AS_FIELD,
    FUNCTION,
    OPERATOR,
    CAST,
    DOMAIN,
    FINDING_COUNT,
};

static const char *const explanations[FINDING_COUNT] = {
    [NOT_A_TABLE] = "names a view or another relation that is not a user table",
    [ROW_SECURITY] = "names a table with row security",
    [FOREIGN_CHILD] = "names a table with a foreign child",
    [ENCODING] = "is not ASCII, and the database is not UTF8",
    [FUNCTION_AS_FIELD] = "could be a function that is not known to be pure",
    [FUNCTION] = "names a function that is not known to be pure",
    [OPERATOR] = "an operator of the database uses a function that is not known to be pure",
    [CAST] = "a cast of the database uses a function that is not known to be pure",
    [DOMAIN] = "a domain of the database uses a function that is not known to be pure",
};

/* Built-ins that are not immutable only because they depend on settings or the transaction's time.
 * current_setting() is left out, since it would show that a shared connection is read-only. */
#define STABLE_BUILT_INS                                                                           \
    "'{age,array_to_json,array_to_string,concat,concat_ws,current_database,current_schema,date,"   \
    "date_add,date_part,date_subtract,date_trunc,extract,format,generate_series,json_agg,"         \
    "json_build_array,json_build_object,json_object_agg,jsonb_agg,jsonb_build_array,"              \
    "jsonb_build_object,jsonb_object_agg,length,make_timestamptz,money,now,numeric,overlaps,"      \
    "pg_typeof,phraseto_tsquery,plainto_tsquery,quote_literal,quote_nullable,row_to_json,"         \
    "statement_timestamp,time,timestamp,timestamptz,timetz,timezone,to_char,to_date,to_json,"      \
    "to_jsonb,to_number,to_timestamp,to_tsquery,to_tsvector,transaction_timestamp,ts_headline,"    \
    "websearch_to_tsquery}'"

/* Objects that initdb made have ids under 16384. Languages 12 and 13 are "internal" and C. */
#define PURE                                                                                       \
    "((p.oid < 16384 OR p.prolang IN (12, 13)) AND p.provolatile = 'i' "                           \
    "OR p.oid < 16384 AND p.provolatile = 's' AND p.proname = ANY(" STABLE_BUILT_INS "))"

/* Extensions such as pg_trgm have operators in C that depend on a setting. */
#define PURE_OPERATOR "(" PURE " OR p.prolang = 13 AND p.provolatile = 's')"

static const char query_start[] =
    "SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL jit = off;"
    "WITH RECURSIVE asked AS (SELECT i, CASE WHEN getdatabaseencoding() = 'UTF8' OR h ~ "
    "'^([0-7].)*$' "
    "  THEN convert_from(decode(h, 'hex'), 'UTF8')::name END AS name "
    "  FROM unnest('{";

/* The numbers are those of enum finding. OFFSET 0 keeps each look-up on its index. */
static const char query_end[] =
    "}'::text[]) WITH ORDINALITY AS u(h, i)),"
    "named AS (SELECT i, c.* FROM asked, LATERAL (SELECT oid, relkind, relrowsecurity FROM "
    "pg_class "
    "  WHERE relname = name AND relkind NOT IN ('i', 'I', 'c') AND relpersistence <> 't' "
    "  AND relnamespace IS DISTINCT FROM to_regnamespace('information_schema') OFFSET 0) c),"
    "family AS (SELECT i, oid FROM named "
    "  UNION SELECT i, inhrelid FROM family JOIN pg_inherits ON inhparent = oid) "
    "SELECT i, 0 FROM named WHERE oid < 16384 OR relkind NOT IN ('r', 'p') "
    "UNION ALL SELECT i, 0 FROM asked WHERE name = 'information_schema' "
    "UNION ALL SELECT i, 1 FROM named WHERE relrowsecurity "
    "UNION ALL SELECT i, CASE relkind WHEN 'f' THEN 2 ELSE 4 END FROM family f, LATERAL ("
    "  SELECT relkind FROM pg_class WHERE oid = f.oid AND (relkind = 'f' OR relpersistence = 'u') "
    "  OFFSET 0) c "
    "UNION ALL SELECT i, 3 FROM asked WHERE name IS NULL;";

static const char function_query_end[] =
    "}'::text[]) WITH ORDINALITY AS u(h, i)) "
    "SELECT i, CASE WHEN pronargs > 0 AND pronargs - pronargdefaults <= 1 THEN 5 ELSE 6 END "
    "FROM asked, LATERAL (SELECT pronargs, pronargdefaults FROM pg_proc p "
    "  WHERE proname = name AND prokind <> 'p' AND (NOT " PURE " OR oid >= 16384 AND EXISTS ("
    "    SELECT FROM pg_aggregate WHERE aggfnoid = p.oid AND EXISTS (SELECT FROM pg_proc p "
    "      WHERE oid IN (aggtransfn, aggfinalfn, aggcombinefn, aggmtransfn, aggminvtransfn, "
    "aggmfinalfn) "
    "      AND NOT " PURE " OFFSET 0) OFFSET 0)) OFFSET 0) f;";

static const char database_query[] =
    "SELECT 0, finding FROM ("
    "  SELECT 7, oprcode::oid FROM pg_operator WHERE oid >= 16384 "
    "  UNION SELECT 7, amproc FROM pg_amproc WHERE oid >= 16384 "
    "  UNION SELECT 8, castfunc FROM pg_cast WHERE oid >= 16384 "
    "  UNION SELECT 9, (regexp_matches(conbin::text, ':funcid ([0-9]+)', 'g'))[1]::oid "
    "    FROM pg_constraint WHERE contypid > 0 AND oid >= 16384) AS used(finding, id) "
    "WHERE EXISTS (SELECT FROM pg_proc p WHERE oid = id AND NOT " PURE_OPERATOR
    "  AND NOT 'internal'::regtype = ANY(proargtypes) OFFSET 0)";

struct name {
    eddy__entry entry;
    unsigned findings;
};

struct eddy__catalog_check {
    eddy_arena *arena;
    eddy__table names;
    struct name **in_order; /* as the query numbers them; the first stands for the database */
    struct name database;
    eddy__verdict verdict;
};

eddy__catalog_check *eddy__catalog_check_new(void)
{
    eddy__catalog_check *check = EDDY__NEW(eddy__catalog_check);
    check->arena = eddy_arena_new();
    return check;
}

void eddy__catalog_check_free(eddy__catalog_check *check)
{
    eddy__table_free(&check->names);
    eddy_arena_free(check->arena);
    free(check);
}

static void add_name(void *arg, eddy_slice text, eddy__name_use use)
{
    (void)use;
    eddy__catalog_check *check = arg;
    if (text.len == 0 || eddy__table_find(&check->names, text) != NULL)
        return;
    struct name *name = eddy_arena_zalloc(check->arena, 1, sizeof(*name));
    eddy__table_add(&check->names, &name->entry,
                    (eddy_slice){eddy_arena_copy(check->arena, text), text.len});
}

void eddy__catalog_check_add(eddy__catalog_check *check, eddy_slice sql)
{
    eddy__sql_visit_names(sql, add_name, check);
}

static void put_question(const eddy__catalog_check *check, eddy_buffer *sql, const char *end)
{
    eddy_buffer_append_text(sql, query_start);
    for (uint32_t i = 1; i <= check->names.count; i++) {
        if (i > 1)
            eddy_buffer_append_byte(sql, ',');
        eddy_buffer_append_hex(sql, check->in_order[i]->entry.key);
    }
    eddy_buffer_append_text(sql, end);
}

void eddy__catalog_check_put_query(eddy__catalog_check *check, eddy_buffer *sql)
{
    struct name **next =
        eddy_arena_zalloc(check->arena, check->names.count + 1, sizeof(struct name *));
    check->in_order = next;
    *next++ = &check->database;
    EDDY__TABLE_EACH(&check->names, struct name, entry, name)
        *next++ = name;

    put_question(check, sql, query_end);
    put_question(check, sql, function_query_end);
    eddy_buffer_append_text(sql, database_query);
}

void eddy__catalog_check_take_row(eddy__catalog_check *check, eddy_slice row)
{
    eddy_slice columns[2];
    int64_t index, finding;
    if (eddy__pg_decode_row(row, columns, 2) && eddy_slice_to_i64(columns[0], &index) &&
        eddy_slice_to_i64(columns[1], &finding) && index >= 0 && index <= check->names.count &&
        finding >= 0 && finding < FINDING_COUNT)
        check->in_order[index]->findings |= 1U << finding;
}

static void judge_name(void *arg, eddy_slice text, eddy__name_use use)
{
    eddy__catalog_check *check = arg;
    const struct name *name = EDDY__TABLE_FIND(&check->names, text, struct name, entry);
    if (name == NULL)
        return;
    unsigned findings = name->findings & ~(1U << UNLOGGED);
    check->verdict.needs_primary |= findings != name->findings;
    if (use != EDDY__NAME_CALLED)
        findings &= ~(1U << FUNCTION);
    if (use == EDDY__NAME_PLAIN)
        findings &= ~(1U << FUNCTION_AS_FIELD);
    if (findings == 0 || check->verdict.objection != NULL)
        return;
    int finding = __builtin_ctz(findings);
    if (finding == FUNCTION_AS_FIELD && use == EDDY__NAME_CALLED)
        finding = FUNCTION;
    check->verdict.objection = eddy__copy_text(eddy_arena_printf(
        check->arena, "\"%.*s\" %s", EDDY_SLICE_ARGS(text), explanations[finding]));
}

eddy__verdict eddy__catalog_check_verdict(eddy__catalog_check *check, eddy_slice sql)
{
    check->verdict = (eddy__verdict){0};
    eddy__sql_visit_names(sql, judge_name, check);
    if (check->verdict.objection == NULL && check->database.findings != 0)
        check->verdict.objection =
            eddy__copy_text(explanations[__builtin_ctz(check->database.findings)]);
    return check->verdict;
}

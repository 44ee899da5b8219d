import pytest

FURNITURE = """
DO $$ BEGIN
    CREATE ROLE north; CREATE ROLE south; CREATE USER clerk IN ROLE north;
EXCEPTION WHEN duplicate_object THEN END $$;
CREATE SCHEMA north; CREATE TABLE north.place AS SELECT 'north' AS name;
CREATE SCHEMA south; CREATE TABLE south.place AS SELECT 'south' AS name;
CREATE TABLE north.secrets AS SELECT * FROM (VALUES ('1', 'one'), ('2', 'two')) s (tenant, secret);
ALTER TABLE north.secrets ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON north.secrets USING (tenant = current_setting('app.tenant', true));
GRANT USAGE ON SCHEMA north, south TO PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA north, south TO PUBLIC"""


@pytest.fixture(scope="session")
def furnished_db(cluster):
    """For scripts, each of which starts by emptying the schema public."""
    with cluster.create_database() as database:
        database.sql(FURNITURE)
        yield database

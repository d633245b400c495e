CREATE TABLE "key_table_migrations" ( "version" varchar NOT NULL PRIMARY KEY, "applied_at" integer NOT NULL );
CREATE TABLE "keys" ( "name" varchar(255) NOT NULL PRIMARY KEY, "next_id" integer NOT NULL  /* created by sea-orm-key-table */ );
INSERT INTO key_table_migrations VALUES ('m20261225_000000_create_key_table', 1798219989);
INSERT INTO "keys" VALUES ('item', 33);
INSERT INTO "keys" VALUES ('订单', 5000000000);

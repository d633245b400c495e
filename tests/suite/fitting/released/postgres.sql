CREATE TABLE public.key_table_migrations (
    version character varying NOT NULL,
    applied_at bigint NOT NULL
);
CREATE TABLE public.keys (
    name character varying(255) NOT NULL,
    next_id bigint NOT NULL
);
COMMENT ON TABLE public.keys IS 'created by sea-orm-key-table';
ALTER TABLE ONLY public.key_table_migrations
    ADD CONSTRAINT key_table_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT keys_pkey PRIMARY KEY (name);
INSERT INTO key_table_migrations VALUES ('m20261225_000000_create_key_table', 1798219989);
INSERT INTO "keys" VALUES ('item', 33);
INSERT INTO "keys" VALUES ('订单', 5000000000);

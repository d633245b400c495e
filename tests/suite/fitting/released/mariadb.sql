CREATE TABLE `key_table_migrations` (
  `version` varchar(255) NOT NULL,
  `applied_at` bigint(20) NOT NULL,
  PRIMARY KEY (`version`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
CREATE TABLE `keys` (
  `name` varchar(255) NOT NULL,
  `next_id` bigint(20) NOT NULL,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='created by sea-orm-key-table';
INSERT INTO key_table_migrations VALUES ('m20261225_000000_create_key_table', 1798219988);
INSERT INTO `keys` VALUES ('item', 33);
INSERT INTO `keys` VALUES ('订单', 5000000000);

"""What is known of SQL functions and catalogues by name. A function that is not here makes a query opaque."""

import re

from effects.sql.syntax import words

# Keywords and types that may stand before a parenthesis.
NOT_CALLS = words("""
select from where and or not in exists any all some as on using join lateral values over filter group by
having when then else case between like ilike distinct union intersect except limit offset is to row array
cube rollup sets materialized against of for returning top pivot unpivot with zone escape regexp rlike div
xor both leading trailing placing similar first rows range groups repeatable conflict qualify exclude
columns varchar nvarchar char nchar character varying varbinary binary decimal numeric dec float double bit
varbit timestamp timestamptz timetz interval datetime2 varchar2 number int integer bigint smallint tinyint
vector straight_join
""")
# Keywords after another word, as in CROSS APPLY, and otherwise somebody's function.
SECOND_KEYWORDS = words("apply system bernoulli index key next set partition")
# Built in with this many arguments. With others, the name alone is a warning.
ARGUMENT_COUNTS = {"truncate": 2, "insert": 4}

_AGGREGATES = """
count count_big sum total avg min max every bool_and bool_or bit_and bit_or bit_xor array_agg string_agg
group_concat listagg any_value stddev stddev_pop stddev_samp std stdev variance var_pop var_samp corr
covar_pop covar_samp regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy
regr_syy mode median percentile percentile_cont percentile_disc grouping range_agg range_intersect_agg
xmlagg row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value
approx_count_distinct approx_quantile quantile quantile_cont quantile_disc arg_max arg_min max_by min_by
count_if countif last list histogram product
"""
_NUMBERS = """
abs cbrt ceil ceiling degrees erf erfc exp factorial floor gcd lcm ln log log10 log2 min_scale mod pi pow
power radians round scale sign sqrt square trim_scale trunc truncate width_bucket random random_normal rand
acos acosd acosh asin asind asinh atan atan2 atan2d atand atanh cos cosd cosh cot cotd sin sind sinh tan
tand tanh conv crc32 bin oct bit_count isnan isinf safe_divide int2 int4 int8 float4 float8 bool
"""
_TEXT = """
ascii bit_length btrim casefold char_length character_length charindex chr concat concat_ws contains convert
convert_from convert_to decode elt encode ends_with export_set field find_in_set format from_base64 get_bit
get_byte hex initcap insert instr lcase left len length locate lower lpad ltrim make_set match md5 mid
normalize octet_length ord overlay parse_ident patindex position printf quote quote_ident quote_literal
quote_nullable quotename regexp_count regexp_extract regexp_instr regexp_like regexp_match regexp_matches
regexp_replace regexp_split_to_array regexp_split_to_table regexp_substr repeat replace replicate reverse
right rpad rtrim set_bit set_byte sha sha1 sha2 sha224 sha256 sha384 sha512 soundex space split split_part
starts_with str_split strcmp string_split string_to_array string_to_table strpos stuff substr substring
substring_index text to_ascii to_base64 to_bin to_char to_hex to_number to_oct translate trim ucase unhex
unicode unistr upper unaccent similarity word_similarity strict_word_similarity levenshtein difference
metaphone dmetaphone digest hmac crypt gen_salt hashtext hashtextextended compress uncompress
uncompressed_length weight_string charset collation coercibility to_tsvector to_tsquery plainto_tsquery
phraseto_tsquery websearch_to_tsquery ts_rank ts_rank_cd ts_headline ts_debug ts_lexize setweight strip
numnode querytree tsvector_to_array array_to_tsvector bm25 highlight snippet
"""
_TIMES = """
adddate addtime age clock_timestamp convert_tz curdate current_date current_time current_timestamp curtime
date date_add date_bin date_diff date_format date_part date_sub date_subtract date_trunc dateadd datediff
datename datepart datetime day dayname dayofmonth dayofweek dayofyear eomonth epoch epoch_ms extract
from_days from_unixtime get_format getdate getutcdate hour isfinite julianday justify_days justify_hours
justify_interval last_day localtime localtimestamp make_date make_interval make_time make_timestamp
make_timestamptz makedate maketime microsecond minute month monthname now overlaps period_add period_diff
quarter sec_to_time second statement_timestamp str_to_date strftime strptime subdate subtime sysdate
sysdatetime time time_bucket time_format time_to_sec timediff timeofday timestamp_trunc timestampadd
timestampdiff timezone to_date to_days to_seconds to_timestamp today transaction_timestamp unix_timestamp
unixepoch utc_date utc_time utc_timestamp week weekday weekofyear year yearweek pg_sleep pg_sleep_for sleep
"""
_COLLECTIONS = """
array_append array_cat array_contains array_dims array_fill array_length array_lower array_ndims
array_position array_positions array_prepend array_remove array_replace array_reverse array_sample
array_shuffle array_sort array_to_json array_to_string array_upper cardinality trim_array unnest
generate_series generate_subscripts int4range int8range numrange daterange tsrange tstzrange isempty
lower_inc upper_inc lower_inf upper_inf range_merge multirange enum_first enum_last enum_range hstore akeys
avals skeys svals hstore_to_json hstore_to_jsonb list_value list_contains list_extract struct_pack
row_to_json to_json to_jsonb json jsonb json_arrayagg json_objectagg json_array_append json_array_insert
json_contains json_contains_path json_depth json_error_position json_exists json_keys json_length
json_merge_patch json_merge_preserve json_overlaps json_query json_quote json_scalar json_schema_valid
json_search json_serialize json_storage_size json_table json_type json_unquote json_valid json_value
json_extract_string jsonb_exists jsonb_exists_any jsonb_exists_all jsonb_set_lax jsonb_path_exists
jsonb_path_match jsonb_path_query jsonb_path_query_array jsonb_path_query_first xmlcomment xmlconcat
xmlelement xmlattributes xmlforest xmlexists xmlparse xmlserialize xpath xpath_exists extractvalue
"""
# Each as json_… and as jsonb_…
_JSON = """
agg array array_elements array_elements_text array_length build_array build_object each each_text extract
extract_path extract_path_text group_array group_object insert object object_agg object_keys patch
populate_record populate_recordset pretty remove replace set strip_nulls to_record to_recordset tree typeof
"""
_OTHERS = """
cast try_cast safe_cast try_convert coalesce nullif greatest least if iff iif ifnull isnull nvl nvl2
num_nonnulls num_nulls typeof likely unlikely likelihood zeroblob randomblob gen_random_uuid
gen_random_bytes uuid uuidv4 uuidv7 uuid_generate_v1 uuid_generate_v4 uuid_generate_v5
uuid_extract_timestamp uuid_extract_version uuid_to_bin bin_to_uuid is_uuid newid abbrev broadcast family
host hostmask masklen netmask network set_masklen inet inet_aton inet_ntoa inet6_aton inet6_ntoa is_ipv4
is_ipv6 point box circle polygon area center radius cosine_distance l2_distance inner_product vector_dims
st_area st_asbinary st_asewkt st_asgeojson st_astext st_buffer st_centroid st_collect st_contains st_covers
st_distance st_distance_sphere st_distancesphere st_dwithin st_envelope st_extent st_geogfromtext
st_geometrytype st_geomfromgeojson st_geomfromtext st_intersection st_intersects st_isvalid st_length
st_makeenvelope st_makeline st_makepoint st_point st_setsrid st_simplify st_srid st_touches st_transform
st_union st_within st_x st_y postgis_version postgis_full_version
"""
_CATALOGUE = """
version database schema user current_user session_user system_user current_role current_catalog
current_database current_query current_schema current_schemas current_setting connection_id found_rows
row_count last_insert_id last_insert_rowid changes total_changes currval lastval sqlite_version
sqlite_source_id sqlite_compileoption_get sqlite_compileoption_used db_name object_id object_name
schema_name format_bytes format_pico_time inet_client_addr inet_client_port inet_server_addr
inet_server_port format_type col_description obj_description shobj_description acldefault aclexplode
mxid_age oidvectortypes row_security_active to_regclass to_regcollation to_regnamespace to_regoper
to_regoperator to_regproc to_regprocedure to_regrole to_regtype txid_current_if_assigned
txid_current_snapshot txid_snapshot_xmin txid_snapshot_xmax txid_status pgstattuple pgstattuple_approx
pgstatindex pgstatginindex dbstat duckdb_columns duckdb_constraints duckdb_databases duckdb_extensions
duckdb_functions duckdb_indexes duckdb_schemas duckdb_tables duckdb_types duckdb_views
"""
# Each as pg_…
_POSTGRES = """
available_extensions available_extension_versions backend_pid blocking_pids char_to_encoding client_encoding
collation_for collation_is_visible column_compression column_size conf_load_time control_checkpoint
control_init control_recovery control_system current_logfile current_snapshot current_wal_flush_lsn
current_wal_insert_lsn current_wal_lsn current_xact_id_if_assigned current_xlog_location database_size
describe_object encoding_to_char filenode_relation function_is_visible get_constraintdef get_expr
get_function_arguments get_function_identity_arguments get_function_result get_functiondef get_indexdef
get_keywords get_partition_constraintdef get_partkeydef get_ruledef get_serial_sequence get_statisticsobjdef
get_triggerdef get_userbyid get_viewdef get_wal_replay_pause_state has_role identify_object
index_column_has_property index_has_property indexam_has_property indexes_size input_is_valid
input_error_info is_in_recovery is_other_temp_schema is_wal_replay_paused jit_available last_committed_xact
last_wal_receive_lsn last_wal_replay_lsn last_xact_replay_timestamp last_xlog_receive_location
last_xlog_replay_location listening_channels lock_status ls_waldir ls_logdir ls_tmpdir ls_archive_statusdir
my_temp_schema notification_queue_usage operator_is_visible options_to_table partition_ancestors
partition_root partition_tree postmaster_start_time relation_filenode relation_filepath
relation_is_publishable relation_size relpages safe_snapshot_blocking_pids sequence_last_value size_bytes
size_pretty snapshot_xmax snapshot_xmin stat_statements table_is_visible table_size tablespace_databases
tablespace_location tablespace_size timezone_names total_relation_size trigger_depth type_is_visible typeof
wal_lsn_diff walfile_name walfile_name_offset xact_commit_timestamp xact_status xlog_location_diff
"""
_PRIVILEGES = """
any_column column database foreign_data_wrapper function language parameter schema sequence server table
tablespace type
"""
# SQLite's pragmas that only report, whatever they are given.
REPORTING_PRAGMAS = words("""
table_info table_xinfo table_list index_list index_info index_xinfo foreign_key_list foreign_key_check
integrity_check quick_check database_list collation_list compile_options function_list module_list
pragma_list page_count freelist_count data_version database_size storage_info show_tables
show_tables_expanded version platform
""")
_PURE = words(_AGGREGATES + _NUMBERS + _TEXT + _TIMES + _COLLECTIONS + _OTHERS + _CATALOGUE).union(
    (f"{kind}_{name}" for kind in ("json", "jsonb") for name in _JSON.split()),
    (f"pg_{name}" for name in _POSTGRES.split()),
    (f"has_{name}_privilege" for name in _PRIVILEGES.split()),
    (f"pragma_{name}" for name in REPORTING_PRAGMAS),
)


def is_pure(name: str) -> bool:
    return name in _PURE or name.startswith("pg_stat_get_")


# name: (verb, a sentence about the call)
WRITERS = {
    name: (verb, says)
    for names, verb, says in [
        ("nextval", "write", "Advances a sequence with {}"),
        ("setval", "write", "Resets a sequence with {}"),
        ("set_config setseed", "write", "Changes a setting with {}"),
        ("txid_current pg_current_xact_id uuid_short", "write", "Uses up an id with {}"),
        ("pg_terminate_backend", "write", "Ends database connections with {}"),
        ("pg_cancel_backend", "write", "Cancels running queries with {}"),
        ("pg_notify pg_logical_emit_message", "write", "Signals other programs with {}"),
        (
            """pg_advisory_lock pg_advisory_lock_shared pg_advisory_xact_lock pg_advisory_xact_lock_shared
            pg_try_advisory_lock pg_try_advisory_lock_shared pg_try_advisory_xact_lock pg_advisory_unlock
            pg_advisory_unlock_shared pg_advisory_unlock_all get_lock release_lock release_all_locks""",
            "write",
            "Takes or releases a lock with {}",
        ),
        (
            """pg_stat_reset pg_stat_reset_shared pg_stat_reset_slru pg_stat_reset_single_table_counters
            pg_stat_reset_single_function_counters pg_stat_statements_reset""",
            "write",
            "Resets statistics with {}",
        ),
        (
            """pg_reload_conf pg_rotate_logfile pg_switch_wal pg_promote pg_create_restore_point
            pg_backup_stop pg_start_backup pg_stop_backup pg_wal_replay_pause pg_wal_replay_resume pg_prewarm
            pg_create_physical_replication_slot pg_create_logical_replication_slot pg_replication_slot_advance
            pg_logical_slot_get_changes pg_logical_slot_get_binary_changes brin_summarize_new_values
            pg_backup_start gin_clean_pending_list pragma_optimize""",
            "write",
            "Changes the server's state with {}",
        ),
        ("lo_create lo_creat lo_import lo_from_bytea lo_put lowrite", "write", "Stores data with {}"),
        ("lo_export pg_file_write writefile", "write", "Writes a file with {}"),
        ("lo_unlink lo_truncate pg_file_unlink drop_chunks", "delete", "Deletes data with {}"),
        ("pg_drop_replication_slot", "drop", "Drops a replication slot with {}"),
    ]
    for name in names.split()
}
# These read with the server's own rights.
SERVER_FILE_READERS = words("pg_read_file pg_read_binary_file pg_ls_dir pg_stat_file load_file")
FILE_READERS = words("""
readfile read_text read_blob read_csv read_csv_auto read_json read_json_auto read_ndjson read_ndjson_auto
read_parquet parquet_scan parquet_schema parquet_metadata sniff_csv
""")
SECRET_TABLES = words("""
primary_conninfo pg_authid pg_shadow pg_user_mapping pg_user_mappings _pg_user_mappings user_mapping_options
pg_subscription pg_hba_file_rules pg_file_settings global_priv password_history slave_master_info
authentication_string sql_logins syslogins user$ link$ duckdb_secrets decrypted_secrets fsdir zipfile
""")
# Secret in MySQL's own database only.
SECRET_IN_MYSQL = words("user servers")
SECRET_SETTING = re.compile(
    r"conninfo|passw(or)?d(?!_encryption)|passphrase|secret|token|(api|access|private)_?key", re.I
)

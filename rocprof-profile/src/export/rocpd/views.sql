-- The views that scripts expect, with rocprofv3's names and columns. Ids are unique within one of
-- our files, so no join needs the guid. AMD's converters build views of their own.

CREATE VIEW processes AS
SELECT nid, machine_id, system_name, hostname, release AS system_release,
    version AS system_version, p.guid, ppid, pid, init, start, p.end, fini, command
FROM rocpd_info_process p JOIN rocpd_info_node n ON n.id = nid;

CREATE VIEW threads AS
SELECT t.nid, machine_id, system_name, hostname, release AS system_release,
    version AS system_version, t.guid, p.ppid, p.pid, tid, t.start, t.end, name
FROM rocpd_info_thread t
JOIN rocpd_info_process p ON p.id = t.pid JOIN rocpd_info_node n ON n.id = t.nid;

CREATE VIEW code_objects AS
SELECT c.id, c.guid, c.nid, p.pid, absolute_index AS agent_abs_index, uri, load_base, load_size,
    load_delta, storage_type AS storage_type_str,
    json_extract(c.extdata, '$.size') AS code_object_size,
    json_extract(c.extdata, '$.storage_type') AS storage_type,
    json_extract(c.extdata, '$.memory_base') AS memory_base,
    json_extract(c.extdata, '$.memory_size') AS memory_size
FROM rocpd_info_code_object c
JOIN rocpd_info_process p ON p.id = c.pid JOIN rocpd_info_agent a ON a.id = agent_id;

CREATE VIEW kernel_symbols AS
SELECT s.id, s.guid, s.nid, p.pid, code_object_id, kernel_name, display_name, kernel_object,
    kernarg_segment_size, kernarg_segment_alignment, group_segment_size, private_segment_size,
    sgpr_count, arch_vgpr_count, accum_vgpr_count,
    json_extract(s.extdata, '$.size') AS kernel_symbol_size, s.id AS kernel_id,
    json_extract(s.extdata, '$.kernel_code_entry_byte_offset') AS kernel_code_entry_byte_offset,
    display_name AS formatted_kernel_name,
    json_extract(s.extdata, '$.demangled_kernel_name') AS demangled_kernel_name,
    json_extract(s.extdata, '$.truncated_kernel_name') AS truncated_kernel_name,
    json_extract(s.extdata, '$.kernel_address.handle') AS kernel_address
FROM rocpd_info_kernel_symbol s JOIN rocpd_info_process p ON p.id = s.pid;

CREATE VIEW regions AS
SELECT r.id, r.guid, category.string AS category, name.string AS name, r.nid, p.pid, t.tid,
    r.start, r.end, r.end - r.start AS duration, event_id, stack_id, parent_stack_id,
    correlation_id AS corr_id, e.extdata, call_stack, line_info
FROM rocpd_region r JOIN rocpd_event e ON e.id = event_id
JOIN rocpd_info_process p ON p.id = r.pid JOIN rocpd_info_thread t ON t.id = r.tid
JOIN rocpd_string category ON category.id = category_id JOIN rocpd_string name ON name.id = name_id;

CREATE VIEW samples AS
SELECT s.id, s.guid, category.string AS category, name.string AS name, k.nid, p.pid, t.tid,
    timestamp, event_id, stack_id, parent_stack_id, correlation_id AS corr_id, e.extdata,
    call_stack, line_info
FROM rocpd_sample s JOIN rocpd_event e ON e.id = event_id JOIN rocpd_track k ON k.id = track_id
JOIN rocpd_info_process p ON p.id = k.pid JOIN rocpd_info_thread t ON t.id = k.tid
JOIN rocpd_string category ON category.id = category_id JOIN rocpd_string name ON name.id = name_id;

CREATE VIEW sample_regions AS
SELECT id, guid, category, name, nid, pid, tid, timestamp AS start, timestamp AS "END",
    0 AS duration, event_id, stack_id, parent_stack_id, corr_id, extdata, call_stack, line_info
FROM samples;

CREATE VIEW regions_and_samples AS SELECT * FROM regions UNION ALL SELECT * FROM sample_regions;

CREATE VIEW region_args AS
SELECT r.id, r.guid, nid, pid, type, a.name, value FROM regions r JOIN rocpd_arg a USING (event_id);

CREATE VIEW events_args AS
SELECT event_id, string AS category, stack_id, parent_stack_id, correlation_id,
    position AS arg_position, type AS arg_type, name AS arg_name, value AS arg_value, call_stack,
    line_info, a.extdata
FROM rocpd_arg a JOIN rocpd_event e ON e.id = event_id JOIN rocpd_string c ON c.id = category_id;

CREATE VIEW kernels AS
SELECT d.id, d.guid, t.tid, 'KERNEL_DISPATCH' AS category, region.string AS region,
    display_name AS name, d.nid, p.pid, absolute_index AS agent_abs_index,
    logical_index AS agent_log_index, type_index AS agent_type_index, type AS agent_type,
    code_object_id, kernel_id, dispatch_id, stream_id, queue_id, queue.name AS queue,
    stream.name AS stream, d.start, d.end, d.end - d.start AS duration, grid_size_x AS grid_x,
    grid_size_y AS grid_y, grid_size_z AS grid_z, workgroup_size_x AS workgroup_x,
    workgroup_size_y AS workgroup_y, workgroup_size_z AS workgroup_z,
    d.group_segment_size AS lds_size, d.private_segment_size AS scratch_size,
    arch_vgpr_count AS vgpr_count, accum_vgpr_count, sgpr_count,
    s.group_segment_size AS static_lds_size, s.private_segment_size AS static_scratch_size,
    stack_id, parent_stack_id, correlation_id AS corr_id
FROM rocpd_kernel_dispatch d JOIN rocpd_event e ON e.id = event_id
JOIN rocpd_info_process p ON p.id = d.pid JOIN rocpd_info_thread t ON t.id = d.tid
JOIN rocpd_info_kernel_symbol s ON s.id = kernel_id JOIN rocpd_info_agent a ON a.id = agent_id
JOIN rocpd_info_queue queue ON queue.id = queue_id JOIN rocpd_info_stream stream ON stream.id = stream_id
JOIN rocpd_string region ON region.id = region_name_id;

CREATE VIEW memory_copies AS
SELECT c.id, c.guid, 'MEMORY_COPY' AS category, c.nid, p.pid, t.tid, c.start, c.end,
    c.end - c.start AS duration, name.string AS name, region.string AS region_name, stream_id,
    queue_id, stream.name AS stream_name, NULL AS queue_name, size,
    dst.name AS dst_device, dst.absolute_index AS dst_agent_abs_index,
    dst.logical_index AS dst_agent_log_index, dst.type_index AS dst_agent_type_index,
    dst.type AS dst_agent_type, dst_address,
    src.name AS src_device, src.absolute_index AS src_agent_abs_index,
    src.logical_index AS src_agent_log_index, src.type_index AS src_agent_type_index,
    src.type AS src_agent_type, src_address,
    stack_id, parent_stack_id, correlation_id AS corr_id
FROM rocpd_memory_copy c JOIN rocpd_event e ON e.id = event_id
JOIN rocpd_info_process p ON p.id = c.pid JOIN rocpd_info_thread t ON t.id = c.tid
JOIN rocpd_info_agent dst ON dst.id = dst_agent_id JOIN rocpd_info_agent src ON src.id = src_agent_id
JOIN rocpd_info_stream stream ON stream.id = stream_id
JOIN rocpd_string name ON name.id = name_id JOIN rocpd_string region ON region.id = region_name_id;

CREATE VIEW memory_allocations AS
SELECT m.id, m.guid, string AS category, m.nid, p.pid, t.tid, m.start, m.end,
    m.end - m.start AS duration, m.type, level, a.name AS agent_name,
    absolute_index AS agent_abs_index, logical_index AS agent_log_index,
    type_index AS agent_type_index, a.type AS agent_type, address, size, queue_id,
    queue.name AS queue_name, stream_id, NULL AS stream_name, stack_id, parent_stack_id,
    correlation_id AS corr_id
FROM rocpd_memory_allocate m JOIN rocpd_event e ON e.id = event_id
JOIN rocpd_info_process p ON p.id = m.pid JOIN rocpd_info_thread t ON t.id = m.tid
JOIN rocpd_string c ON c.id = category_id
LEFT JOIN rocpd_info_agent a ON a.id = agent_id LEFT JOIN rocpd_info_queue queue ON queue.id = queue_id;

CREATE VIEW scratch_memory AS
SELECT id, guid, nid, pid, type AS operation, agent_name, agent_abs_index, agent_log_index,
    agent_type_index, agent_type, queue_id, tid, NULL AS alloc_flags, start, m.end, duration, size,
    address, corr_id AS correlation_id, stack_id, parent_stack_id, corr_id, category,
    '{}' AS event_extdata
FROM memory_allocations m WHERE level = 'SCRATCH' ORDER BY start;

-- The two `top` views are in microseconds.
CREATE VIEW top_kernels AS
SELECT name, count(*) AS total_calls, sum(duration) / 1e3 AS total_duration,
    sum(duration) / count(*) / 1e3 AS average,
    100.0 * sum(duration) / sum(sum(duration)) OVER () AS percentage
FROM kernels GROUP BY name ORDER BY total_duration DESC;

CREATE VIEW top AS
SELECT name, count(*) AS total_calls, sum(duration) / 1e3 AS total_duration,
    sum(duration) / count(*) / 1e3 AS average,
    100.0 * sum(duration) / sum(sum(duration)) OVER () AS percentage
FROM (
    SELECT name, duration FROM kernels
    UNION ALL SELECT name, duration FROM memory_copies
    UNION ALL SELECT name, duration FROM regions
) GROUP BY name ORDER BY total_duration DESC;

CREATE VIEW busy AS
WITH work (agent_id, start, stop) AS (
    SELECT agent_id, start, "end" FROM rocpd_kernel_dispatch
    UNION ALL SELECT dst_agent_id, start, "end" FROM rocpd_memory_copy
), wall (WallTime) AS (SELECT max(stop) - min(start) FROM work)
SELECT agent_id, type, sum(stop - start) AS GpuTime, WallTime,
    1.0 * sum(stop - start) / WallTime AS Busy
FROM work, wall JOIN rocpd_info_agent ON id = agent_id GROUP BY agent_id;

CREATE VIEW pmc_info AS
SELECT c.id, c.guid, c.nid, p.pid, absolute_index AS agent_abs_index, is_constant, is_derived,
    c.name, description, block, expression
FROM rocpd_info_pmc c JOIN rocpd_info_agent a ON a.id = agent_id
JOIN rocpd_info_process p ON p.id = c.pid;

CREATE VIEW counters_collection AS
SELECT MIN(v.id) AS id, k.guid, k.dispatch_id, k.kernel_id, v.event_id, corr_id AS correlation_id,
    stack_id, parent_stack_id, k.pid, k.tid, d.agent_id, agent_abs_index, agent_log_index,
    agent_type_index, agent_type, k.queue_id, grid_size_x, grid_size_y, grid_size_z,
    grid_x * grid_y * grid_z AS grid_size, k.name AS kernel_name, region AS kernel_region,
    workgroup_size_x, workgroup_size_y, workgroup_size_z,
    workgroup_x * workgroup_y * workgroup_z AS workgroup_size, lds_size AS lds_block_size,
    scratch_size, vgpr_count, accum_vgpr_count, sgpr_count, c.name AS counter_name,
    symbol AS counter_symbol, component, description, block, expression, value_type,
    c.id AS counter_id, SUM(value) AS value, k.start, k.end, is_constant, is_derived, duration,
    category, k.nid, '{}' AS extdata, code_object_id
FROM rocpd_pmc_event v JOIN rocpd_info_pmc c ON c.id = pmc_id
JOIN rocpd_kernel_dispatch d ON d.event_id = v.event_id JOIN kernels k ON k.id = d.id
GROUP BY v.event_id, pmc_id;

"""The queue's steps that must be atomic, in Lua. All but SUBMIT run even when Redis is full, so that it can drain."""

GROUP = "workers"

# A worker's entry in the roll reads "<alive until> <status>".
_COMMON = f"""
local group = '{GROUP}'
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local function text(seconds) return string.format('%.6f', seconds) end
local function alive(beat) return beat and tonumber(string.match(beat, '^%S+')) > now end
local function queued(stream, entry) return entry and #redis.call('XRANGE', stream, entry, entry) > 0 end
"""

# Keys: stream, roll, and for an encode its marker. Arguments: job, its id, timeout, most jobs.
SUBMIT = f"""#!lua{_COMMON}
local has_worker = false
for _, beat in ipairs(redis.call('HVALS', KEYS[2])) do has_worker = has_worker or alive(beat) end
if not has_worker then return {{'no worker', ''}} end
local twin = KEYS[3] and redis.call('GET', KEYS[3])
if queued(KEYS[1], twin) then return {{'twin', twin}} end
if redis.call('XLEN', KEYS[1]) >= tonumber(ARGV[4]) then return {{'full', ''}} end
local entry = redis.call(
    'XADD', KEYS[1], '*', 'job', ARGV[1], 'id', ARGV[2], 'queued_at', text(now), 'deadline', text(now + ARGV[3]))
-- Jobs hold gaze and pixels, which must go even if no worker ever comes back.
local lifetime = math.ceil(ARGV[3]) + 60
redis.call('EXPIRE', KEYS[1], lifetime)
if KEYS[3] then redis.call('SET', KEYS[3], entry, 'EX', lifetime) end
return {{'queued', entry}}
"""

# Keys: stream, reply list. Argument: entry. Gives 1 unless the job was lost.
WHEREABOUTS = f"""#!lua flags=no-writes{_COMMON}
return (redis.call('EXISTS', KEYS[2]) == 1 or queued(KEYS[1], ARGV[1])) and 1 or 0
"""

# Keys: stream, roll. Argument: worker id. Gives one job of a dead worker, with its number of deliveries.
# Going by heartbeats, not by idle time, leaves a slow job with its living worker. What the asker itself
# holds is an orphan too: it asks only with empty hands, so that delivery was lost on the way.
ADOPT = f"""#!lua flags=allow-oom{_COMMON}
redis.pcall('XGROUP', 'CREATE', KEYS[1], group, '0', 'MKSTREAM')
for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', KEYS[1], group)) do
    local name = consumer[2]
    local dead = not alive(redis.call('HGET', KEYS[2], name))
    if dead or name == ARGV[1] then
        for _, pending in ipairs(redis.call('XPENDING', KEYS[1], group, '-', '+', 1000, name)) do
            local claimed = redis.call('XCLAIM', KEYS[1], group, ARGV[1], 0, pending[1])[1]
            if claimed then return {{claimed[1], claimed[2], pending[4] + 1}} end
        end
        if dead then redis.call('XGROUP', 'DELCONSUMER', KEYS[1], group, name) end
    end
end
"""

# Keys: stream, then a reply list per job. Arguments: entry and reply per job.
FINISH = f"""#!lua flags=allow-oom{_COMMON}
for job = 1, #KEYS - 1 do
    redis.call('XACK', KEYS[1], group, ARGV[2 * job - 1])
    if redis.call('XDEL', KEYS[1], ARGV[2 * job - 1]) == 1 then
        redis.call('RPUSH', KEYS[job + 1], ARGV[2 * job])
        redis.call('EXPIRE', KEYS[job + 1], 30)
    end
end
"""

# Key: roll. Arguments: worker id, status, seconds for which it holds. Gives the time.
ANNOUNCE = f"""#!lua flags=allow-oom{_COMMON}
redis.call('HSET', KEYS[1], ARGV[1], text(now + ARGV[3]) .. ' ' .. ARGV[2])
for _, name in ipairs(redis.call('HKEYS', KEYS[1])) do
    if not alive(redis.call('HGET', KEYS[1], name)) then redis.call('HDEL', KEYS[1], name) end
end
return text(now)
"""

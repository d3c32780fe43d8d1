-- If an owner stays busy, queue for its row now, and take the other counters early. This is our only wait
-- for Agentset, and we have none of its rows yet, so it cannot be part of a deadlock (promise 3).
if awaited <> '{}' then
    result := 'busy';
    perform set_config('lock_timeout', '300', true);
    execute format('select from public.%I where id = $1 for no key update', awaited[1]) using awaited[2];
    perform from public.namespace where id = any(batch_namespaces) for no key update skip locked;
    perform from public.organization where id = any(batch_organizations) for no key update skip locked;
end if;

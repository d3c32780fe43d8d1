-- If earlier batches found a namespace or organization locked, wait for the lock on its row now. Then lock the
-- batch's other counter rows early, without waiting. This is the only place where a batch waits for one of
-- Agentset's rows. The batch has not locked any of those rows yet, so the wait cannot cause a deadlock (promise
-- 3).
if awaited <> '{}' then
    result := 'busy';
    perform set_config('lock_timeout', '300', true);
    execute format('select from public.%I where id = $1 for no key update', awaited[1]) using awaited[2];
    perform from public.namespace where id = any(batch_namespaces) for no key update skip locked;
    perform from public.organization where id = any(batch_organizations) for no key update skip locked;
end if;

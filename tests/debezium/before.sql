create table items (
  id bigint primary key,
  name text not null,
  body text,
  blob bytea,
  price numeric(12, 3),
  ratio double precision,
  sold boolean,
  day date,
  created timestamptz not null,
  tags integer[],
  owners uuid[]
);
alter table items alter body set storage external, alter blob set storage external, alter owners set storage external;

insert into items
select n, 'item ' || n, repeat(md5(n::text), 200), convert_to(repeat(md5(n::text), 200), 'utf8'), n * -1.125, n / 8.0,
  n % 2 = 0, date '2026-01-01' + n, timestamptz '2026-03-04 10:00:00.123456+02' + n * interval '7 hours', array[n, 2],
  array(select md5((n + k)::text)::uuid from generate_series(1, 300) k)
from generate_series(1, 50) n;

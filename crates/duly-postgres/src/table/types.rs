//! PostgreSQL's types as those of `duly-rows`, and how their values travel.

use duly::Failure;
use duly_rows::{Column, Grain, Type};
use tokio_postgres::Client;
use tokio_postgres::types::Type as Pg;

use crate::error::blameless;

/// Money's own text depends on the locale, so it travels as a number.
const MONEY: &str = "numeric::money";

/// How a column's values are sent.
pub(super) struct Wire {
    /// The type under any domains, with no length: an explicit cast to `varchar(5)` would cut silently.
    pub(super) cast: String,
    /// Its OID, if it is built in and we write its binary form. Otherwise a parameter carries it as text.
    pub(super) native: Option<u32>,
    /// Set if binary `COPY` can carry it.
    pub(super) form: Option<Form>,
}

/// What the binary form needs to know beyond the [`Type`].
#[derive(Clone, PartialEq)]
pub(super) enum Form {
    Plain,
    Jsonb,
    /// With the items' OID.
    Array(u32, Box<Form>),
}

pub(super) async fn describe(
    client: &Client,
    oid: u32,
    modifier: i32,
    dimensions: i32,
) -> Result<(Type, Wire), Failure> {
    if let Some((pg, kind)) = Pg::from_oid(oid).and_then(|pg| Some((pg.clone(), native(&pg, modifier)?))) {
        let form = Some(if pg == Pg::JSONB { Form::Jsonb } else { Form::Plain });
        return Ok((kind, Wire { cast: format!("pg_catalog.{}", pg.name()), native: Some(oid), form }));
    }
    const TYPE: &str = "
        SELECT format_type(oid, -1), typtype::text, typbasetype, typtypmod, typndims,
            (SELECT oid FROM pg_type item WHERE item.typarray = t.oid AND item.typdelim = ','),
            scale(0::money::numeric)
        FROM pg_type t WHERE oid = $1";
    let row = client.query_typed_one(TYPE, &[(&oid, Pg::OID)]).await.map_err(blameless)?;
    let wire = Wire { cast: row.try_get(0)?, native: None, form: None };
    Ok(match (row.try_get(1)?, row.try_get(5)?) {
        ("d", _) => Box::pin(describe(client, row.try_get(2)?, row.try_get(3)?, row.try_get(4)?)).await?,
        // The server checks the label, so one that is added later needs no restart.
        ("e", _) => (Type::TEXT, Wire { form: Some(Form::Plain), ..wire }),
        (_, Some(item)) => {
            let (kind, items) = Box::pin(describe(client, item, modifier, 0)).await?;
            let flat = dimensions <= 1 && !matches!(kind, Type::List(_));
            let form = items.form.filter(|_| flat).map(|form| Form::Array(item, Box::new(form)));
            let cast = if items.cast == MONEY { format!("numeric[]::{}", wire.cast) } else { wire.cast };
            // An array of a domain over arrays spells its items as strings, which we leave to the record.
            let kind = if matches!(kind, Type::List(_)) { as_part(kind) } else { kind };
            let list = |kind, _| Type::List(Box::new(Column::new("", kind)));
            ((0..dimensions.max(1)).fold(kind, list), Wire { cast, native: None, form })
        }
        ("c" | "r" | "m", _) => (literal(parts(client, oid).await?), wire),
        // The server would cut or round these without a word.
        _ => match Pg::from_oid(oid) {
            Some(Pg::NAME) => (Type::ShortText { max_bytes: 63 }, wire),
            Some(Pg::CHAR) => (Type::ShortText { max_bytes: 1 }, wire),
            Some(Pg::TIMETZ) => (Type::ZonedTime { digits: digits(modifier) }, wire),
            Some(Pg::INTERVAL) => (Type::Interval(grain(modifier)), wire),
            Some(Pg::MONEY) => {
                let scale = row.try_get::<_, i32>(6)? as i8;
                (Type::Decimal { precision: 19, scale }, Wire { cast: MONEY.into(), ..wire })
            }
            _ => (Type::Other, wire),
        },
    })
}

/// The types of a row's fields, or of a range's bounds.
async fn parts(client: &Client, oid: u32) -> Result<Vec<Type>, Failure> {
    // Before version 14 there are no multiranges, and no column for them.
    const PARTS: &str = "
        SELECT atttypid, atttypmod, attnum FROM pg_attribute JOIN pg_type t ON attrelid = typrelid
        WHERE t.oid = $1 AND attnum > 0 AND NOT attisdropped
        UNION ALL SELECT rngsubtype, -1, 0 FROM pg_range r
        WHERE $1 IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid) ORDER BY 3";
    let mut kinds = Vec::new();
    for row in client.query_typed(PARTS, &[(&oid, Pg::OID)]).await.map_err(blameless)? {
        kinds.push(Box::pin(describe(client, row.try_get(0)?, row.try_get(1)?, 0)).await?.0);
    }
    Ok(kinds)
}

/// Text whose parts have these types. It is checked only if one of them can lose something.
fn literal(parts: Vec<Type>) -> Type {
    let parts: Vec<_> = parts.into_iter().map(as_part).collect();
    if parts.iter().all(|part| *part == Type::Other) { Type::Other } else { Type::Literal(parts) }
}

/// A type inside such text. Those that the server reads exactly or not at all are left to it.
fn as_part(kind: Type) -> Type {
    use Type::*;
    match kind {
        List(item) => literal(vec![item.kind]),
        Bool | Int16 | Int32 | Int64 | Bytes | Uuid | Json => Other,
        Text { max_chars: None } | Numeric { bounds: None } => Other,
        _ => kind,
    }
}

/// How many digits a time keeps after the second. They are in the lower half of the modifier.
fn digits(modifier: i32) -> u8 {
    (modifier as u16).min(6) as u8
}

/// The upper half of an interval's modifier has a bit for each field that it keeps.
fn grain(modifier: i32) -> Grain {
    let seconds = Grain::Second(digits(modifier));
    let fields = [(12, seconds), (11, Grain::Minute), (10, Grain::Hour), (3, Grain::Day), (1, Grain::Month)];
    fields.into_iter().find(|(bit, _)| modifier >> 16 & 1 << bit != 0).map_or(Grain::Year, |(_, grain)| grain)
}

fn native(pg: &Pg, modifier: i32) -> Option<Type> {
    let digits = digits(modifier);
    // Lengths are stored with the size of a header added.
    let length = modifier.checked_sub(4).and_then(|length| u32::try_from(length).ok());
    Some(match *pg {
        Pg::BOOL => Type::Bool,
        Pg::INT2 => Type::Int16,
        Pg::INT4 => Type::Int32,
        Pg::INT8 => Type::Int64,
        Pg::FLOAT4 => Type::Float32,
        Pg::FLOAT8 => Type::Float64,
        // The scale is a signed number of 11 bits.
        Pg::NUMERIC => {
            match length.map(|bits| ((bits >> 16) as u16, ((bits & 0x7ff) as i16 ^ 1024) - 1024)) {
                Some((precision @ ..=38, scale @ 0..=38)) => {
                    Type::Decimal { precision: precision as u8, scale: scale as i8 }
                }
                bounds => Type::Numeric { bounds },
            }
        }
        Pg::TEXT | Pg::VARCHAR | Pg::BPCHAR => Type::Text { max_chars: length },
        Pg::BYTEA => Type::Bytes,
        Pg::UUID => Type::Uuid,
        Pg::JSON | Pg::JSONB => Type::Json,
        Pg::DATE => Type::Date,
        Pg::TIME => Type::Time { digits },
        Pg::TIMESTAMP => Type::Timestamp { zoned: false, digits },
        Pg::TIMESTAMPTZ => Type::Timestamp { zoned: true, digits },
        _ => return None,
    })
}

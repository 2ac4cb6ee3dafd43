//! The 16-byte types `uuid` and `ipaddress`. An IPv4 address is stored as its IPv6 mapping.

use std::fmt::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, FixedSizeBinaryArray};
use arrow::datatypes::DataType;
use datafusion_common::{Result, exec_datafusion_err};
use datafusion_expr::ScalarUDF;
use uuid::Uuid;

use super::kernel::fit_text;
use crate::call::{Arguments, Call, Index, RowNumber};
use crate::definition::define;
use crate::output::{Output, cast_exactly};
use crate::trino::TrinoType;
use crate::trino::signature::{Accepts, Returns, TEXT, unwrap_struct};

const IP_ADDRESS: Accepts = Accepts(|found| *found == TrinoType::IpAddress, TrinoType::IpAddress);

pub(in crate::trino) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define(
            "$network_contains(network, address)",
            "Returns whether the CIDR block network holds address.",
        )
        .with_trino_kernel(
            [TEXT, IP_ADDRESS],
            Returns::Type(TrinoType::Boolean),
            |call| {
                call.map_rows(|(network, address): (&str, [u8; 16])| {
                    is_in_network(network, Ipv6Addr::from(address))
                        .ok_or_else(|| exec_datafusion_err!("Invalid CIDR: '{network}'"))
                })
            },
        ),
        define("uuid()", "Returns a random UUID.")
            .into_volatile()
            .with_trino_kernel([], Returns::Type(TrinoType::Uuid), |call| {
                call.map_rows(|RowNumber(_)| Ok(Uuid::new_v4().into_bytes()))
            }),
    ]
}

/// Returns `None` if `network` is invalid or has host bits set.
fn is_in_network(network: &str, address: Ipv6Addr) -> Option<bool> {
    let (base, prefix_length) = network.split_once('/')?;
    let base: IpAddr = base.parse().ok()?;
    let host_bit_count =
        if base.is_ipv4() { 32_u32 } else { 128 }.checked_sub(prefix_length.parse().ok()?)?;
    let (base, mask) = (
        to_ipv6(base),
        u128::MAX.checked_shl(host_bit_count).unwrap_or(0),
    );
    (base.to_bits() & !mask == 0).then(|| {
        address.to_bits() & mask == base.to_bits()
            && base.to_canonical().is_ipv4() == address.to_canonical().is_ipv4()
    })
}

fn to_ipv6(address: IpAddr) -> Ipv6Addr {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    }
}

pub(super) fn cast_address(
    call: &Call,
    source: &TrinoType,
    target: &TrinoType,
) -> Result<ArrayRef> {
    match (source, target) {
        (_, TrinoType::Varbinary) => {
            cast_exactly(&unwrap_struct(&call.arguments)[0], &DataType::Binary)
        }
        (TrinoType::Varbinary, _) => call.map_rows(|bytes: &[u8]| {
            Ok(match <[u8; 4]>::try_from(bytes) {
                Ok(octets) if *target == TrinoType::IpAddress => {
                    Some(Ipv4Addr::from(octets).to_ipv6_mapped().octets())
                }
                _ => <[u8; 16]>::try_from(bytes).ok(),
            })
        }),
        (_, TrinoType::Uuid) => call.map_rows(|text: &str| {
            Ok(Uuid::try_parse(text)
                .ok()
                .filter(|_| text.len() == 36)
                .map(Uuid::into_bytes))
        }),
        (_, TrinoType::IpAddress) => call
            .map_rows(|text: &str| Ok(text.parse().ok().map(|address| to_ipv6(address).octets()))),
        _ => call.write_text(|bytes: [u8; 16], text| {
            let _ = match source {
                TrinoType::Uuid => write!(text, "{}", Uuid::from_bytes(bytes)),
                _ => write!(text, "{}", Ipv6Addr::from(bytes).to_canonical()),
            };
            Ok(fit_text(text, target))
        }),
    }
}

impl<'a> Arguments<'a> for [u8; 16] {
    type Reader = (<Index as Arguments<'a>>::Reader, &'a FixedSizeBinaryArray);

    fn create_reader(arguments: &'a [ArrayRef]) -> Result<Self::Reader> {
        Ok((
            Index::create_reader(arguments)?,
            unwrap_struct(arguments)[0].as_fixed_size_binary(),
        ))
    }

    fn read((indexes, values): &Self::Reader, row: usize) -> Option<Self> {
        values.value(Index::read(indexes, row)?.0).try_into().ok()
    }
}

impl Output for [u8; 16] {
    fn collect(call: &Call, rows: impl Iterator<Item = Result<Option<Self>>>) -> Result<ArrayRef> {
        let values = rows.collect::<Result<Vec<_>>>()?;
        let array = Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(
            values.into_iter(),
            16,
        )?);
        match call.return_type {
            DataType::Struct(_) => TrinoType::IpAddress.wrap_children(vec![array]),
            _ => Ok(array),
        }
    }
}

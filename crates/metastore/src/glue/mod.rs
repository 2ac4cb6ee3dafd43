//! A client of the AWS Glue Data Catalog.

mod client;
mod expression;
mod objects;
mod partitions;
mod statistics;
mod tables;

pub(crate) use client::Client;

crate::remote::implement_metastore!(Client);

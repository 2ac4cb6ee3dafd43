//! Lets `t.*` select the columns of `schema.t`, and `schema.t.*` those of `t`. DataFusion accepts
//! only the name that the FROM clause has.

use datafusion_common::Result;
use sqlparser::ast::{ObjectName, Select, SelectItem, SelectItemQualifiedWildcardKind};

use super::scope::Namespace;
use super::scoped_visitor::SelectRewrite;

pub(super) struct WildcardQualifier;

impl SelectRewrite for WildcardQualifier {
    type Output = ();

    fn rewrite_select(&mut self, select: &mut Select, names: &Namespace) -> Result<()> {
        let is_qualified = |item: &SelectItem| matches!(item, SelectItem::QualifiedWildcard(..));
        if !select.projection.iter().any(is_qualified) {
            return Ok(());
        }
        let list_parts = |name: &ObjectName| {
            let parts = name.0.iter().rev().filter_map(|part| part.as_ident());
            Vec::from_iter(parts.map(|part| names.normalize(part)))
        };
        let relations = names.list_relations(select);
        for item in &mut select.projection {
            let SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) =
                item
            else {
                continue;
            };
            let parts = list_parts(name);
            let candidates = relations.iter().flat_map(|relation| &relation.name);
            let mut matches = candidates.filter(|candidate| {
                std::iter::zip(list_parts(candidate), &parts).all(|(left, right)| left == *right)
            });
            if let (Some(relation), None) = (matches.next(), matches.next()) {
                name.clone_from(relation);
            }
        }
        Ok(())
    }
}

//! Regroups the clauses that Hive evaluates from left to right, and standard SQL does not.

use sqlparser::ast::{Join, JoinConstraint, JoinOperator, Select, SetExpr};

/// `a UNION b INTERSECT c` is `(a UNION b) INTERSECT c`.
#[recursive::recursive]
pub(super) fn regroup_set_operations(body: &mut SetExpr) {
    // An operand in parentheses is a `SetExpr::Query`.
    while let SetExpr::SetOperation {
        left,
        op,
        set_quantifier,
        right,
    } = body
        && let SetExpr::SetOperation {
            left: middle,
            op: last_op,
            set_quantifier: last_quantifier,
            right: last,
        } = &mut **right
    {
        std::mem::swap(op, last_op);
        std::mem::swap(set_quantifier, last_quantifier);
        // The operands (a, (b, c)) become (c, (a, b)), and then ((a, b), c).
        std::mem::swap(middle, last);
        std::mem::swap(left, middle);
        std::mem::swap(left, right);
    }
    if let SetExpr::SetOperation { left, .. } = body {
        regroup_set_operations(left);
    }
}

/// `a, b JOIN c` is `(a CROSS JOIN b) JOIN c`.
pub(super) fn regroup_joins(select: &mut Select) {
    let Some(last @ 1..) = select.from.iter().rposition(|it| !it.joins.is_empty()) else {
        return;
    };
    for from in Vec::from_iter(select.from.drain(1..=last)) {
        select.from[0].joins.push(Join {
            relation: from.relation,
            global: false,
            join_operator: JoinOperator::CrossJoin(JoinConstraint::None),
        });
        select.from[0].joins.extend(from.joins);
    }
}

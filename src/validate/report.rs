//! Collects findings, and makes the checks that meshes and particles share.

use std::fmt::Display;

use regex_lite::Regex;

use super::rules::{self, Content, Count, Need, Rule, Rules, Type};
use super::{Finding, Severity};
use crate::standard::names;
use crate::{Attribute, Datatype, Object, Record, RecordComponent, Result, Series, files};

pub(super) struct Report {
    pub(super) findings: Vec<Finding>,
    pub(super) is_ed_pic: bool,
    pub(super) keeps_empty_groups: bool,
    may_lose_types: bool,
    iteration: Option<u64>,
}

impl Report {
    pub(super) fn new(series: &Series, iteration: Option<u64>) -> Self {
        Self {
            findings: Vec::new(),
            is_ed_pic: series.extensions().contains(&"ED-PIC"),
            keeps_empty_groups: files::keeps_empty_groups(series.format()),
            may_lose_types: files::may_lose_attribute_types(series.format()),
            iteration,
        }
    }

    pub(super) fn add(&mut self, severity: Severity, object: &str, message: impl Display) {
        let (object, message) = (object.into(), message.to_string());
        self.findings.push(Finding { severity, iteration: self.iteration, object, message });
    }

    pub(super) fn error(&mut self, object: &str, message: impl Display) {
        self.add(Severity::Error, object, message);
    }

    /// A failure to read is a finding, and the checks of other objects go on.
    pub(super) fn attempt<T>(
        &mut self,
        object: &str,
        check: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Option<T> {
        check(self).map_err(|error| self.error(object, format_args!("it cannot be read: {error}"))).ok()
    }

    pub(super) fn attributes(&mut self, object: &Object, rules: &Rules) {
        for rule in rules.base.iter().chain(if self.is_ed_pic { rules.ed_pic } else { &[] }) {
            let name = rule.name;
            if let Some(value) = object.attributes().get(name) {
                if let Some(fault) = self.fault(rule, value) {
                    self.error(object.path(), format_args!("attribute {name} {fault}"));
                }
                continue;
            }
            let (severity, why) = match rule.need {
                Need::Required => (Severity::Error, "required".into()),
                Need::Recommended => (Severity::Warning, "recommended".into()),
                Need::When(other, values)
                    if object
                        .texts(other)
                        .is_ok_and(|texts| texts.iter().any(|text| values.contains(&&**text))) =>
                {
                    (Severity::Error, format!("required with this {other}"))
                }
                Need::Unless(other) if object.text(other).is_ok_and(|text| text != "none") => {
                    (Severity::Error, format!("required with this {other}"))
                }
                _ => continue,
            };
            self.add(severity, object.path(), format_args!("attribute {name} is missing, but {why}"));
        }
    }

    fn fault(&self, rule: &Rule, value: &Attribute) -> Option<String> {
        if !self.has_type(value, rule.element) {
            let found = value.datatype().map_or("text", Datatype::name);
            return Some(format!("is {found}, but must be {}", rule.element.name()));
        }
        match (rule.count, length(value)) {
            (Count::One, found) if found != 1 => {
                return Some(format!("has {found} values, but must have one"));
            }
            (Count::Exactly(count), found) if found != count => {
                return Some(format!("has {found} values, but must have {count}"));
            }
            _ => {}
        }
        match rule.content {
            Content::Any => None,
            Content::Matching(expression, meaning) => {
                let expression = Regex::new(expression).expect("the rules have valid expressions");
                (!expression.is_match(value.text()?)).then(|| format!("is {value}, but must be {meaning}"))
            }
            Content::Equal(expected) => (value.numbers::<f64>()?.iter().any(|&number| number != expected))
                .then(|| format!("is {value}, but must be {expected}")),
        }
    }

    fn has_type(&self, value: &Attribute, element: Type) -> bool {
        let Some(datatype) = value.datatype() else { return matches!(element, Type::Any | Type::Text) };
        let is_untyped = self.may_lose_types && matches!(datatype, Datatype::I64 | Datatype::U64);
        match element {
            Type::Any => true,
            Type::Float | Type::F64 if is_untyped => true,
            Type::U32 if is_untyped => value.numbers::<u32>().is_some(),
            Type::U64 if is_untyped => value.numbers::<u64>().is_some(),
            _ => element.datatypes().iter().any(|(allowed, _)| *allowed == datatype),
        }
    }

    /// Checks the names in a record, and each component against `rules`. Gives the components that can be read.
    pub(super) fn components(&mut self, record: &Record, rules: &[&Rules]) -> Result<Vec<RecordComponent>> {
        let children = record.child_names()?;
        for name in children.iter().map(String::as_str).chain([record.name()]) {
            if let Err(error) = names::check_record(name) {
                self.error(record.path(), error);
            }
        }
        let names =
            children.iter().map(|name| Some(name.as_str())).chain(children.is_empty().then_some(None));
        let check = |name: Option<&str>| {
            let path = name.map_or_else(|| record.path().into(), |name| names::join(record.path(), name));
            self.attempt(&path, |report| {
                let object = name.map_or_else(|| Ok(Object::clone(record)), |name| record.child(name))?;
                for rules in rules {
                    report.attributes(&object, rules);
                }
                let component = (object.is_component()?)
                    .then(|| name.map_or_else(|| record.scalar(), |name| record.component(name)))
                    .transpose()?;
                if component.as_ref().is_none_or(|component| component.constant().is_some()) {
                    report.attributes(&object, &rules::CONSTANT);
                }
                Ok(component)
            })?
        };
        Ok(names.filter_map(check).collect())
    }
}

/// The number of values. Formats blur the line between one value and a list of one.
pub(super) fn length(value: &Attribute) -> usize {
    value.texts().map(<[_]>::len).or(value.scalars().map(|scalars| scalars.len())).unwrap_or(0)
}

//! Caches the texts that repeat across one process's rows.

use std::sync::Arc;

use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Agent, Argument, Dispatch, Kernel, Operation, RegionPath, Value};
use serde_json::{Map, json};

use super::schema::Text;
use crate::View;
use crate::communication::Communication;

/// What the column `role` holds.
const WORK: &str = "work";
const COLLECTIVE: &str = "collective";
const IN_COLLECTIVE: &str = "in_collective";

#[derive(Clone)]
pub(super) struct PathTexts {
    pub(super) id: u64,
    pub(super) path: Text,
    pub(super) parent: Option<Text>,
    pub(super) role: Text,
}

#[derive(Default)]
pub(super) struct Texts {
    pub(super) paths: AddressMap<RegionPath, PathTexts>,
    plain: AddressMap<str, Text>,
    aliases: hashbrown::HashMap<String, Text>,
    agents: AddressMap<Agent, Text>,
    /// The name and the role.
    kernels: AddressMap<Kernel, [Text; 2]>,
    roles: AddressMap<Operation, Text>,
}

impl Texts {
    pub(super) fn of(&mut self, text: &Arc<str>) -> Text {
        self.plain
            .get_or_insert_with(text, || (&**text).into())
            .clone()
    }

    pub(super) fn word(&mut self, word: &str) -> Text {
        self.aliases
            .entry_ref(word)
            .or_insert_with(|| word.into())
            .clone()
    }

    pub(super) fn agent(&mut self, agent: &Arc<Agent>) -> Text {
        let label = || agent.to_string().as_str().into();
        self.agents.get_or_insert_with(agent, label).clone()
    }

    pub(super) fn path(&mut self, path: &Arc<RegionPath>) -> &PathTexts {
        let (id, whole) = (self.paths.len() as u64, |it: &RegionPath| {
            Text::from(&*it.to_string())
        });
        self.paths.get_or_insert_with(path, || PathTexts {
            id,
            path: whole(path),
            parent: path.parent.as_deref().map(whole),
            role: match Communication::surrounds(path) {
                true => IN_COLLECTIVE.into(),
                false => role(Communication::of_range(path.name())),
            },
        })
    }

    /// The name that it is shown under, and its role.
    pub(super) fn kernel(&mut self, dispatch: &Dispatch, view: View) -> [Text; 2] {
        let kernel = &dispatch.kernel;
        let [mut name, role] = self
            .kernels
            .get_or_insert_with(kernel, || {
                let role = role(Communication::of_kernel(&kernel.symbol));
                [(&*kernel.name(view.names)).into(), role]
            })
            .clone();
        if let Some(alias) = view.alias_of(dispatch) {
            name = self.word(alias);
        }
        [name, role]
    }

    pub(super) fn call_role(&mut self, call: &Arc<Operation>, region: Option<&PathTexts>) -> Text {
        if region.is_some_and(|it| it.role.data() != WORK.as_bytes()) {
            return self.word(IN_COLLECTIVE);
        }
        let own = || role(Communication::of_range(&call.name));
        self.roles.get_or_insert_with(call, own).clone()
    }
}

fn role(collective: Option<Communication>) -> Text {
    collective.map_or(WORK, |_| COLLECTIVE).into()
}

/// A JSON object, unless there are none.
pub(super) fn arguments(arguments: &[Argument]) -> Option<Text> {
    let member = |argument: &Argument| {
        let value = match &argument.value {
            Value::Bool(value) => json!(value),
            Value::Signed(value) => json!(value),
            Value::Unsigned(value) => json!(value),
            Value::Float(value) => json!(value),
            text => json!(text.to_string()),
        };
        (argument.name.to_string(), value)
    };
    let object = || json!(Map::from_iter(arguments.iter().map(member)));
    (!arguments.is_empty()).then(|| object().to_string().into_bytes().into())
}

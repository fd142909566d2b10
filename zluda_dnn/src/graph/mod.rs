//! The descriptors of the backend API.
//!
//! A descriptor is a set of attributes, which finalizing checks and turns into what it stands for.
//! Every graph has one engine, with no knobs, which runs its operations one by one.

mod fusion;
mod operations;
mod program;
mod schema;

use std::collections::BTreeMap;
use std::sync::Arc;

use cuda_abi::cudnn9::{
    cudnnBackendAttributeName_t as Name, cudnnBackendAttributeType_t as Type,
    cudnnBackendDescriptorType_t as Kind,
};

use self::operations::{Operation, Tensor};
use self::program::{Bindings, Program};
use self::schema::Count;
pub use self::schema::element_size;
use crate::error::{Error, Result, limit, require};

#[derive(Clone)]
pub enum Value {
    Plain(Type, Vec<u8>),
    Parts(Vec<Arc<Descriptor>>),
}

impl Value {
    fn integer(value: usize) -> Value {
        Value::Plain(Type::CUDNN_TYPE_INT64, (value as u64).to_ne_bytes().into())
    }

    pub fn count(&self) -> usize {
        match self {
            Value::Plain(kind, bytes) => bytes.len() / element_size(*kind),
            Value::Parts(parts) => parts.len(),
        }
    }
}

/// What a finalized descriptor stands for.
#[derive(Clone)]
enum Meaning {
    /// Its attributes are read by the descriptor that it becomes part of.
    Settings,
    Tensor(Tensor),
    Operation(Box<Operation>),
    /// A graph, and everything that is made from one.
    Program(Arc<Program>),
    Bindings(Bindings),
}

#[derive(Clone)]
pub struct Descriptor {
    pub kind: Kind,
    values: BTreeMap<u32, Value>,
    meaning: Option<Meaning>,
}

fn wrong(name: Name, complaint: &'static str) -> Error {
    Error::Argument(
        name.name().and_then(|it| it.to_str().ok()).unwrap_or("the attribute"),
        complaint,
    )
}

impl Descriptor {
    pub fn new(kind: Kind) -> Result<Descriptor> {
        schema::attributes(kind).ok_or_else(|| Error::Unsupported(format!("{kind:?}")))?;
        Ok(Descriptor { kind, values: BTreeMap::new(), meaning: None })
    }

    pub fn check_setting(&self, name: Name, given: Type, count: i64) -> Result {
        require(self.meaning.is_none(), "the descriptor is finalized")?;
        match (schema::find(self.kind, name, given)?.count, count) {
            (Count::One, 1) | (Count::Many, 0..=0xffff) => Ok(()),
            (Count::Answer, _) => Err(wrong(name, "cannot be set")),
            _ => Err(wrong(name, "does not have that many elements")),
        }
    }

    pub fn set(&mut self, name: Name, value: Value) {
        self.values.insert(name.0, value);
    }

    pub fn get(&self, name: Name, wanted: Type) -> Result<Value> {
        self.meaning.as_ref().ok_or(Error::Unfinished)?;
        let attribute = schema::find(self.kind, name, wanted)?;
        Ok(match self.values.get(&name.0) {
            Some(Value::Plain(held, _)) if *held != wanted => {
                return Err(wrong(name, "was set with another type"));
            }
            Some(value) => value.clone(),
            None => Value::Plain(
                wanted,
                attribute.default.map_or(Vec::new(), |it| schema::encode(wanted, it)),
            ),
        })
    }

    /// The elements of an attribute of numbers, enums or addresses.
    fn integers(&self, name: Name) -> Result<Vec<i64>> {
        match self.values.get(&name.0) {
            Some(Value::Plain(kind, bytes)) => {
                Ok(bytes.chunks(element_size(*kind)).map(schema::decode_integer).collect())
            }
            _ => schema::default(self.kind, name)
                .map(|it| vec![it as i64])
                .ok_or(wrong(name, "is not set")),
        }
    }

    fn integer(&self, name: Name) -> Result<i64> {
        Ok(self.integers(name)?[0])
    }

    fn real(&self, name: Name) -> Result<f64> {
        match self.values.get(&name.0) {
            Some(Value::Plain(Type::CUDNN_TYPE_FLOAT, _)) => {
                Ok(f32::from_bits(self.integer(name)? as u32).into())
            }
            Some(_) => Ok(f64::from_bits(self.integer(name)? as u64)),
            None => schema::default(self.kind, name).ok_or(wrong(name, "is not set")),
        }
    }

    fn has(&self, name: Name) -> bool {
        self.values.contains_key(&name.0)
    }

    fn parts(&self, name: Name) -> Result<&[Arc<Descriptor>]> {
        match self.values.get(&name.0) {
            Some(Value::Parts(parts))
                if !parts.is_empty() && parts.iter().all(|it| it.meaning.is_some()) =>
            {
                Ok(parts)
            }
            _ => Err(wrong(name, "is not set to finalized descriptors")),
        }
    }

    fn part(&self, name: Name, kind: Kind) -> Result<&Descriptor> {
        Some(&*self.parts(name)?[0])
            .filter(|it| it.kind == kind)
            .ok_or(wrong(name, "is a descriptor of another type"))
    }

    pub fn program(&self, kind: Kind) -> Result<&Arc<Program>> {
        match &self.meaning {
            Some(Meaning::Program(program)) if self.kind == kind => Ok(program),
            _ => Err(Error::BadParameter("a descriptor is not finalized, or is of another type")),
        }
    }

    pub fn bindings(&self) -> Result<&Bindings> {
        match &self.meaning {
            Some(Meaning::Bindings(bindings)) => Ok(bindings),
            _ => Err(Error::Argument("variantPack", "is not a finalized variant pack")),
        }
    }

    /// A finalized descriptor of these attributes.
    fn made_of<const N: usize>(kind: Kind, values: [(Name, Value); N]) -> Result<Value> {
        let mut made = Descriptor {
            kind,
            values: values.into_iter().map(|(name, value)| (name.0, value)).collect(),
            meaning: None,
        };
        made.finalize()?;
        Ok(Value::Parts(vec![Arc::new(made)]))
    }

    pub fn finalize(&mut self) -> Result {
        // A configuration from a heuristic is already finalized, and some programs do so again.
        require(
            self.meaning.is_none() || self.kind == Kind::CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
            "the descriptor is finalized",
        )?;
        let inherited = |name, kind| Ok::<_, Error>(self.part(name, kind)?.program(kind)?.clone());
        let graph = Kind::CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR;
        let (meaning, answer) = match self.kind {
            Kind::CUDNN_BACKEND_TENSOR_DESCRIPTOR => (Meaning::Tensor(Tensor::new(self)?), None),
            Kind::CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR => {
                (Meaning::Bindings(Bindings::new(self)?), None)
            }
            Kind::CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR => {
                let operations =
                    self.parts(Name::CUDNN_ATTR_OPERATIONGRAPH_OPS)?.iter().map(|it| {
                        match &it.meaning {
                            Some(Meaning::Operation(operation)) => Ok((**operation).clone()),
                            _ => Err(wrong(
                                Name::CUDNN_ATTR_OPERATIONGRAPH_OPS,
                                "has a descriptor that is no operation",
                            )),
                        }
                    });
                limit(
                    self.integer(Name::CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED)? == 0,
                    "shapes are not dynamic",
                )?;
                (
                    Meaning::Program(Arc::new(Program::new(operations.collect::<Result<_>>()?)?)),
                    None,
                )
            }
            Kind::CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR => {
                let (program, of) = (
                    inherited(Name::CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)?,
                    Name::CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH,
                );
                let engine = [
                    (Name::CUDNN_ATTR_ENGINE_OPERATION_GRAPH, self.values[&of.0].clone()),
                    (Name::CUDNN_ATTR_ENGINE_GLOBAL_INDEX, Value::integer(0)),
                ];
                let engine = Descriptor::made_of(Kind::CUDNN_BACKEND_ENGINE_DESCRIPTOR, engine)?;
                let config = Descriptor::made_of(
                    Kind::CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                    [(Name::CUDNN_ATTR_ENGINECFG_ENGINE, engine)],
                )?;
                (Meaning::Program(program), Some((Name::CUDNN_ATTR_ENGINEHEUR_RESULTS, config)))
            }
            Kind::CUDNN_BACKEND_ENGINE_DESCRIPTOR => {
                let program = inherited(Name::CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph)?;
                limit(
                    self.integer(Name::CUDNN_ATTR_ENGINE_GLOBAL_INDEX)? == 0,
                    "there is only the engine of index 0",
                )?;
                (Meaning::Program(program), None)
            }
            Kind::CUDNN_BACKEND_ENGINECFG_DESCRIPTOR => {
                let program = inherited(
                    Name::CUDNN_ATTR_ENGINECFG_ENGINE,
                    Kind::CUDNN_BACKEND_ENGINE_DESCRIPTOR,
                )?;
                let size = Value::integer(program.workspace_size());
                (Meaning::Program(program), Some((Name::CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, size)))
            }
            Kind::CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR => {
                let program = inherited(
                    Name::CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
                    Kind::CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                )?;
                let size = Value::integer(program.workspace_size());
                (
                    Meaning::Program(program),
                    Some((Name::CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, size)),
                )
            }
            _ => (
                Operation::new(self)?.map_or(Meaning::Settings, |it| Meaning::Operation(it.into())),
                None,
            ),
        };
        self.values.extend(answer.map(|(name, value)| (name.0, value)));
        self.meaning = Some(meaning);
        Ok(())
    }
}

//! Reads MPI's functions from their definitions.
//!
//! A public function whose name starts with `MPI` is one. Any other is a stem, such as `bcast`, which returns what a
//! form, such as `MPI_Iname`, takes as its first parameter. Each stem with each of its forms is one too: `MPI_Ibcast`.

use std::fs;
use std::path::Path;

use syn::{FnArg, GenericArgument, Item, ItemFn, Pat, PathArguments, ReturnType, Type, Visibility};

use crate::Result;
use crate::parameters::Parameter;

#[derive(Clone)]
pub struct Definition {
    module: String,
    name: String,
    pub parameters: Vec<Parameter>,
    result: String,
}

pub struct Function {
    pub name: String,
    /// Each one's result is the first argument of the next, and is left out of its parameters.
    pub chain: Vec<Definition>,
}

impl Definition {
    pub fn path(&self) -> String {
        format!("calls::{}::{}", self.module, self.name)
    }

    fn is_form_of(&self, stem: &Self) -> bool {
        self.parameters.first().is_some_and(|first| stem.result == format!("Result<{}>", first.kind))
    }
}

impl Function {
    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.chain.iter().flat_map(|definition| &definition.parameters)
    }
}

pub fn read(folder: &Path) -> Result<Vec<Function>> {
    let mut definitions = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let Some(module) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".rs")) else {
            continue;
        };
        let file =
            syn::parse_file(&fs::read_to_string(&path)?).map_err(|error| format!("{module}.rs: {error}"))?;
        definitions.extend(file.items.iter().filter_map(|item| match item {
            Item::Fn(function) if matches!(function.vis, Visibility::Public(_)) => {
                Some(define(module, function))
            }
            _ => None,
        }));
    }
    let (named, stems): (Vec<_>, Vec<_>) = definitions.into_iter().partition(|it| it.name.starts_with("MPI"));
    let mut functions = Vec::new();
    for definition in named {
        let before = functions.len();
        functions.extend(
            stems.iter().filter(|stem| definition.is_form_of(stem)).map(|stem| join(stem, &definition)),
        );
        if functions.len() == before {
            functions.push(Function { name: definition.name.clone(), chain: vec![definition] });
        }
    }
    functions.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(functions)
}

fn join(stem: &Definition, form: &Definition) -> Function {
    let capitalized = stem.name[..1].to_uppercase() + &stem.name[1..];
    let rest = Definition { parameters: form.parameters[1..].to_vec(), ..form.clone() };
    let name = form.name.replace("name", &stem.name).replace("Name", &capitalized);
    Function { name, chain: vec![stem.clone(), rest] }
}

fn define(module: &str, ItemFn { sig: signature, .. }: &ItemFn) -> Definition {
    let parameter = |input: &FnArg| match input {
        FnArg::Typed(typed) => Parameter { name: name_of(&typed.pat), kind: text_of(&typed.ty) },
        FnArg::Receiver(_) => unreachable!("it is no method"),
    };
    let result = match &signature.output {
        ReturnType::Type(_, result) => text_of(result),
        ReturnType::Default => String::new(),
    };
    let parameters = signature.inputs.iter().map(parameter).collect();
    Definition { module: module.into(), name: signature.ident.to_string(), parameters, result }
}

fn name_of(pattern: &Pat) -> String {
    match pattern {
        Pat::Ident(binding) => binding.ident.to_string().trim_start_matches('_').into(),
        Pat::TupleStruct(newtype) => name_of(&newtype.elems[0]),
        _ => panic!("each parameter of a call needs a name"),
    }
}

fn text_of(kind: &Type) -> String {
    let Type::Path(path) = kind else { return "()".into() };
    let last = &path.path.segments[path.path.segments.len() - 1];
    match &last.arguments {
        PathArguments::AngleBracketed(generics) if let GenericArgument::Type(inner) = &generics.args[0] => {
            format!("{}<{}>", last.ident, text_of(inner))
        }
        _ => last.ident.to_string(),
    }
}

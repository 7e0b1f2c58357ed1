//! `mpi.h`, for the standard ABI.

use crate::entry_points::has_large_form;
use crate::parameters::Counts;
use crate::signatures::Function;
use crate::tables;

pub fn text(functions: &[Function]) -> String {
    let mut handles = String::new();
    for kind in tables::kinds() {
        handles += &format!("typedef struct MPI_ABI_{kind} *MPI_{kind};\n");
    }
    for tables::Handle { kind, constant, .. } in tables::handles() {
        if let Some(value) = constant.values[0] {
            handles += &format!("#define {} ((MPI_{kind}){value:#x})\n", constant.name);
        }
    }
    let constants: String = tables::constants().filter_map(define).collect();
    let mut prototypes = String::new();
    for function in functions.iter().filter(|function| !function.name.starts_with("MPII_")) {
        prototypes += &prototype(function, "", Counts::Small);
        if has_large_form(function) {
            prototypes += &prototype(function, "_c", Counts::Large);
        }
    }
    for kind in tables::kinds() {
        let stem = if kind == "Datatype" { "Type" } else { kind };
        prototypes += &format!("RANKFALL_CONVERSIONS(MPI_{stem}, MPI_{kind})\n");
    }
    include_str!("mpi.h")
        .replace("/* handles */\n", &handles)
        .replace("/* constants */\n", &constants)
        .replace("/* functions */\n", &prototypes)
}

fn define(tables::Constant { name, values }: tables::Constant) -> Option<String> {
    let cast = match name {
        "MPI_BOTTOM" | "MPI_IN_PLACE" | "MPI_BUFFER_AUTOMATIC" => "(void *)",
        "MPI_STATUS_IGNORE" => "(MPI_Status *)",
        "MPI_DISPLACEMENT_CURRENT" => "(MPI_Offset)",
        _ => "",
    };
    Some(format!("#define {name} ({cast}{})\n", values[0]?))
}

fn prototype(function: &Function, suffix: &str, counts: Counts) -> String {
    // Names are left out, since a program's macros could clash with them.
    let unnamed =
        function.parameters().map(|it| crate::parameters::Parameter { name: "@".into(), ..it.clone() });
    let declarations: Vec<_> =
        unnamed.flat_map(|it| it.declarations(counts)).map(|it| without_name(&it)).collect();
    let list = if declarations.is_empty() { "void".into() } else { declarations.join(", ") };
    format!("RANKFALL_FUNCTION(int, {}{suffix}, ({list}))\n", function.name)
}

fn without_name(declaration: &str) -> String {
    let Some((kind, name)) = declaration.split_once('@') else { return declaration.into() };
    format!(
        "{}{}",
        kind.trim_end(),
        name.trim_start_matches(|letter: char| letter.is_alphabetic() || letter == '_')
    )
}

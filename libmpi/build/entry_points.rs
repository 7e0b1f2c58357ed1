//! The exported functions. Each takes its arguments as words, which is how both supported processors pass them.

use crate::parameters::Counts;
use crate::signatures::Function;
use crate::tables;

/// A fault may wait for these too. They have no generated entry point, and `Function` knows their places.
const DIRECT: [&str; 7] = ["MPI_Wtime", "open", "rename", "unlink", "after-rename", "pwrite", "write"];

pub fn has_large_form(function: &Function) -> bool {
    function.parameters().any(|it| it.declarations(Counts::Small) != it.declarations(Counts::Large))
        && !["MPI_Type_get_envelope", "MPI_Type_get_contents"].contains(&function.name.as_str())
}

pub fn names(functions: &[Function]) -> String {
    let supported: Vec<_> = DIRECT.into_iter().chain(functions.iter().map(|it| it.name.as_str())).collect();
    let unsupported: Vec<_> = tables::unsupported().collect();
    let handles: Vec<_> = tables::handles().map(|handle| handle.constant.name).collect();
    format!(
        "/// The predefined handles.\n\
         pub static HANDLES: &[&str] = &{handles:?};\n\
         /// The functions that the library has, without their large-count and Fortran forms.\n\
         pub static FUNCTIONS: &[&str] = &{supported:?};\n\
         /// Those whose call stops the job.\n\
         pub static UNSUPPORTED: &[&str] = &{unsupported:?};\n"
    )
}

pub fn exports(functions: &[Function]) -> String {
    let mut code = String::from(
        "use super::abi::{Arguments, Binding};\nuse super::error::Result;\nuse super::{calls, entry};\nuse crate::sys::return_address;\n",
    );
    for (number, function) in (DIRECT.len()..).zip(functions) {
        code += &body(number, function);
        code += &for_c(number, function, &function.name, "C");
        if has_large_form(function) {
            code += &for_c(number, function, &format!("{}_c", function.name), "Large");
        }
        if !function.name.ends_with("_c")
            && !function.name.starts_with("MPI_T_")
            && !function.name.starts_with("MPII_")
        {
            code += &for_fortran(number, function);
        }
    }
    for name in tables::unsupported() {
        let others =
            [format!("P{name}")].into_iter().chain(fortran_names(name)).filter(|_| name.starts_with("MPI"));
        for symbol in others.chain([name.into()]) {
            code += &export(&symbol, "", &format!("{{ entry::unsupported({name:?}) }}"));
        }
    }
    code + &tables::symbols()
}

/// All the arguments are read before any is refused, so that the error reaches the handler of the call's object.
fn body(number: usize, function: &Function) -> String {
    let (mut reading, mut call, mut next) = (String::new(), String::new(), 0);
    for definition in &function.chain {
        let mut arguments = if call.is_empty() { vec![] } else { vec![format!("{call}?")] };
        for _ in &definition.parameters {
            reading += &format!("let a{next} = arguments.take(); ");
            arguments.push(format!("a{next}?"));
            next += 1;
        }
        call = format!("{}({})", definition.path(), arguments.join(", "));
    }
    format!("fn body{number}(arguments: &mut Arguments) -> Result<()> {{ {reading}{call} }}\n")
}

fn for_c(number: usize, function: &Function, name: &str, binding: &str) -> String {
    let words = list("w", function.parameters().map(|it| it.declarations(Counts::Small).len()).sum());
    let call = format!(
        "-> i32 {{ entry::call(({number}, return_address()), Binding::{binding}, body{number}, &[{words}], &[]) }}"
    );
    [name.into(), format!("P{name}")].map(|name| export(&name, &words, &call)).concat()
}

fn for_fortran(number: usize, function: &Function) -> String {
    let words = list("w", function.parameters().map(|it| it.fortran_words()).sum());
    let lengths = list("l", function.parameters().filter(|it| it.is_text()).count());
    let call = format!(
        "{{ entry::call_from_fortran(({number}, return_address()), body{number}, &[{words}], code, &[{lengths}]) }}"
    );
    let mut names = fortran_names(&function.name).to_vec();
    if function.parameters().any(|it| it.name == "baseptr") {
        names.extend(fortran_names(&format!("{}_cptr", function.name)));
    }
    names.iter().map(|name| export(name, &format!("{words}code,{lengths}"), &call)).collect()
}

/// The last is what Open MPI's `mpi_f08` module calls.
fn fortran_names(name: &str) -> [String; 3] {
    let name = name.to_lowercase();
    [format!("{name}_"), format!("p{name}_"), format!("o{name}_f")]
}

fn list(letter: &str, length: usize) -> String {
    (0..length).map(|place| format!("{letter}{place},")).collect()
}

fn export(name: &str, words: &str, rest: &str) -> String {
    let parameters = words.replace(',', ": usize, ");
    format!("#[cfg_attr(loaded, unsafe(no_mangle))] pub extern \"C\" fn {name}({parameters}) {rest}\n")
}

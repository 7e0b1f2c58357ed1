//! What each type in `library::abi` stands for in C.

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub kind: String,
}

/// Whether it is the form of a function that ends in `_c`.
#[derive(Clone, Copy, PartialEq)]
pub enum Counts {
    Small,
    Large,
}

impl Parameter {
    /// One for each word that it takes.
    pub fn declarations(&self, counts: Counts) -> Vec<String> {
        declarations(&self.kind, counts)
            .split(", ")
            .filter(|it| !it.is_empty())
            .map(|it| it.replace('@', &self.name))
            .collect()
    }

    pub fn fortran_words(&self) -> usize {
        if self.kind == "CommandLine" { 0 } else { self.declarations(Counts::Small).len() }
    }

    /// Fortran passes its length after all the arguments.
    pub fn is_text(&self) -> bool {
        self.kind.ends_with("Text")
    }
}

/// With `@` for the name.
fn declarations(kind: &str, counts: Counts) -> String {
    let either = |small, large| if counts == Counts::Small { small } else { large };
    let (count, displacement) = (either("int", "MPI_Count"), either("int", "MPI_Aint"));
    if let Some((outer, inner)) = kind.strip_suffix('>').and_then(|kind| kind.split_once('<')) {
        let inner = declarations(inner, counts);
        return match outer {
            "Option" | "Result" => inner,
            "Const" => format!("const {inner}"),
            "Out" | "InOut" if inner == "void *@" => inner,
            "Out" | "InOut" => inner.replace('@', "*@"),
            "Array" => format!("const {inner}[]"),
            "OutArray" | "InOutArray" => format!("{inner}[]"),
            _ => panic!("{kind} has no form in C"),
        };
    }
    let parts = format!("void *@, const {count} @_counts[]");
    match kind {
        "Binding" => String::new(),
        "Unread" => "...".into(),
        "CommandLine" => "int *argc, char ***argv".into(),
        "i32" | "bool" | "Length" | "Index" => "int @".into(),
        "Count" | "Signed" => format!("{count} @"),
        "Displacement" => format!("{displacement} @"),
        "Extent" => format!("{} @", either("MPI_Aint", "MPI_Count")),
        "Aint" | "OldAint" => "MPI_Aint @".into(),
        "Large" => "MPI_Count @".into(),
        "Offset" => "MPI_Offset @".into(),
        "Buffer" | "Word" | "OldWord" => "void *@".into(),
        "Tool" => "MPI_T_handle @".into(),
        "Text" => "const char *@".into(),
        "OutText" => "char *@".into(),
        "Words" => "char *@[]".into(),
        "Triplets" => "int @[][3]".into(),
        "Weights" | "OutWeights" => "int *@".into(),
        "Data" => format!("void *@, {count} @_count, MPI_Datatype @_type"),
        "Parts" => format!("{parts}, const {displacement} @_displacements[], MPI_Datatype @_type"),
        "TypedParts" => {
            format!("{parts}, const {displacement} @_displacements[], const MPI_Datatype @_types[]")
        }
        "DistantParts" => format!("{parts}, const MPI_Aint @_displacements[], const MPI_Datatype @_types[]"),
        "Target" => format!("int @_rank, MPI_Aint @_displacement, {count} @_count, MPI_Datatype @_type"),
        "OutStatus" | "StatusAt" => "MPI_Status *@".into(),
        "OutStatuses" => "MPI_Status *@".into(),
        "FortranStatus" => "MPI_Fint *@".into(),
        "F08Status" => "MPI_F08_status *@".into(),
        "MPI_User_function" | "MPI_Datarep_conversion_function" => format!("{kind}{} *@", either("", "_c")),
        _ if kind.starts_with("MPI_") => format!("{kind} *@"),
        handle => format!("MPI_{handle} @"),
    }
}

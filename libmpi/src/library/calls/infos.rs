//! Info objects.

use super::prelude::*;

pub fn MPI_Info_create(info: Out<Info>) -> Result<()> {
    info.create(Hints::default())
}

pub fn MPI_Info_create_env(count: i32, words: Words, info: Out<Info>) -> Result<()> {
    info.create(Hints::of_environment(words.read(count.max(0) as usize)))
}

pub fn MPI_Info_dup(info: Info, new: Out<Info>) -> Result<()> {
    new.create(Hints::of(Some(info)))
}

pub fn MPI_Info_free(info: InOut<Info>) -> Result<()> {
    info.get_own().and_then(|_| info.free())
}

pub fn MPI_Info_set(info: Info, Text(key): Text, Text(value): Text) -> Result<()> {
    Hints::check_key(&key)?;
    ensure!(
        value.len() <= constant::MAX_INFO_VAL.address(),
        INFO_VALUE,
        "a value has {} characters",
        value.len()
    );
    info.set(&key, &value);
    Ok(())
}

pub fn MPI_Info_delete(info: Info, Text(key): Text) -> Result<()> {
    ensure!(info.get(&key).is_some(), INFO_NOKEY, "the key is not set");
    info.pairs.borrow_mut().retain(|(known, _)| *known != key);
    Ok(())
}

pub fn MPI_Info_get(
    info: Info,
    Text(key): Text,
    Length(room): Length,
    value: OutText,
    flag: Out<bool>,
) -> Result<()> {
    Hints::check_key(&key)?;
    flag.set_with(info.get(&key), |found| value.set(&found, room + 1).map(drop))
}

pub fn MPI_Info_get_string(
    info: Info,
    Text(key): Text,
    room: InOut<Length>,
    value: OutText,
    flag: Out<bool>,
) -> Result<()> {
    Hints::check_key(&key)?;
    flag.set_with(info.get(&key), |found| value.offer(&found, &room))
}

pub fn MPI_Info_get_valuelen(
    info: Info,
    Text(key): Text,
    length: Out<Length>,
    flag: Out<bool>,
) -> Result<()> {
    flag.set_with(info.get(&key), |found| length.set(Length(found.len())))
}

pub fn MPI_Info_get_nkeys(info: Info, count: Out<Length>) -> Result<()> {
    count.set(Length(info.pairs.borrow().len()))
}

pub fn MPI_Info_get_nthkey(info: Info, Length(nth): Length, key: OutText) -> Result<()> {
    let pairs = info.pairs.borrow();
    ensure!(nth < pairs.len(), ARG, "there is no key {nth}");
    key.set(&pairs[nth].0, usize::MAX).map(drop)
}

//! Generates the messages and services, with a compiler written in Rust so that no `protoc` is needed.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=refreshd");
    let files = fs::read_dir("refreshd/v1")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    let descriptors = protox::compile(files, ["."])?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    // As `Bytes`, an object stays in the buffer that it arrived in.
    let mut builder = tonic_prost_build::configure().bytes(".").codec_path("crate::codec::Counting");
    // These are also what `--format json` prints.
    let insight = descriptors.file.iter().filter(|file| file.name().ends_with("/insight.proto"));
    for message in insight.flat_map(|file| &file.message_type) {
        let attribute = r#"#[derive(serde::Serialize)] #[serde(rename_all = "camelCase")]"#;
        builder = builder.type_attribute(format!(".refreshd.v1.{}", message.name()), attribute);
    }
    builder.compile_fds(descriptors)?;
    Ok(())
}

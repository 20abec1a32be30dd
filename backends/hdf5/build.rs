//! Tells the code which of the library's interfaces it is linked with.

fn main() {
    for (version, name) in [("1_12_0", "hdf5_1_12"), ("1_14_0", "hdf5_1_14"), ("2_0_0", "hdf5_2")] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if std::env::var_os(format!("DEP_HDF5_VERSION_{version}")).is_some() {
            println!("cargo::rustc-cfg={name}");
        }
    }
}

//! Reads a refined series: its levels, an integral that counts nothing twice, and a line through the composite.
//!
//! `cargo run --example refined -- tests/interop/recorded/refined/three_levels.bp5 E/y`

use openpmd::ndarray::Zip;
use openpmd::{Prolongation, Series};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [series, path] = &arguments[..] else { return Err("usage: refined SERIES MESH/COMPONENT".into()) };

    for iteration in Series::open(series)?.iterations() {
        let (hierarchy, mut integral) = (iteration?.hierarchy(path)?, 0.0);
        for level in hierarchy.levels() {
            let field = hierarchy.field(level.number())?.in_si();
            println!("{}: ratio {:?}, boxes {:?}", field.path(), level.ratio(), level.boxes()?);

            let cell_volume: f64 = field.axes().iter().map(|axis| axis.spacing).product();
            Zip::from(&field.load_masked(0.0)?).and(&field.covered()?).for_each(|value: &f64, &covered| {
                integral += if covered { 0.0 } else { value * value * cell_volume };
            });
        }
        println!("integral of the square: {integral:e}");

        let composite = hierarchy.composite(hierarchy.finest(), Prolongation::Linear)?;
        let line = composite.at("x", 0.0)?.preview(16)?.in_si();
        for (z, value) in line.axis("z")?.coordinates().zip(line.load::<f64>()?) {
            println!("z = {z:+.3e} m: {value:+.3e}");
        }
    }
    Ok(())
}

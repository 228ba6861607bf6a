// Methods that the standard library has for slices, strings and built-in types.
static DATA: [u8; 700000] = [0; 700000];

#[inline(never)]
fn copy_input() -> Vec<u8> {
    DATA[..].to_vec()
}

#[inline(never)]
fn make_banner() -> String {
    "ab".repeat(100000).to_uppercase().to_string()
}

fn main() {
    std::process::exit(copy_input()[0] as i32 + make_banner().len() as i32 % 2)
}

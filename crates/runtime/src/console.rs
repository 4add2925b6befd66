//! The VM's own lines on the standard streams. Unlike `println!`, they are dropped when nothing reads them any more,
//! as under `| head`: that is no reason to end the program.

/// A line on standard output.
#[macro_export]
macro_rules! outln {
    ($($format:tt)*) => {
        _ = std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{}\n", format_args!($($format)*)))
    };
}

/// A line on standard error.
#[macro_export]
macro_rules! errln {
    ($($format:tt)*) => {
        _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{}\n", format_args!($($format)*)))
    };
}

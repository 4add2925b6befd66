//! The safety rules of this crate's types. Each is shown by code that compiles, and by the nearest code that must not.
//!
//! Two things are outside these rules. The structures that generated code shares with Rust, such as
//! [`ThreadData::head`](crate::ThreadData::head), are plain words, and whoever writes one is trusted as a code generator
//! is. And the types cannot see a handle that is put in a `thread_local!`, so debug builds check at each access that its
//! thread is running.
//!
//! # No object is touched while its thread is safe
//!
//! A thread is safe inside [`Thread::blocking`](crate::Thread::blocking), and outside
//! [`SafeThread::run`](crate::SafeThread::run).
//!
//! ```
//! # use mutator::{Object, SafeThread, Thread};
//! fn read_then_block(thread: &mut Thread, array: &Object) -> usize {
//!     let length = array.length();
//!     thread.blocking(|| length)
//! }
//!
//! fn enter(safe: &SafeThread) -> bool {
//!     safe.run(|thread| thread.object().is_some())
//! }
//! ```
//!
//! A handle cannot go in,
//!
//! ```compile_fail,E0277
//! # use mutator::{Object, Thread};
//! fn read_while_blocked(thread: &mut Thread, array: &Object) -> usize {
//!     thread.blocking(|| array.length())
//! }
//! ```
//!
//! and it cannot come out, as a result or through a variable.
//!
//! ```compile_fail,E0277
//! # use mutator::SafeThread;
//! fn leave_with_a_handle(safe: &SafeThread) -> bool {
//!     safe.run(|thread| thread.object()).is_some()
//! }
//! ```
//!
//! ```compile_fail,E0277
//! # use mutator::SafeThread;
//! fn leave_a_handle_behind(safe: &SafeThread) {
//!     let mut handle = None;
//!     safe.run(|thread| handle = thread.object());
//! }
//! ```
//!
//! The calling thread can be looked up anywhere, but that gives no token.
//!
//! ```compile_fail,E0308
//! # use mutator::{Root, SafeThread, SlotAccess};
//! fn read_without_entering(root: &Root) {
//!     root.get(&SafeThread::current().unwrap());
//! }
//! ```
//!
//! State that another thread may look at in a handshake cannot have one.
//!
//! ```compile_fail,E0277
//! # use mutator::Object;
//! # use mutator::thread::PerThread;
//! fn table_of_handles() -> PerThread<Option<Object>> {
//!     Default::default()
//! }
//! ```
//!
//! # No raw reference is held across a collection
//!
//! ```
//! # use mutator::{Object, Result, Thread};
//! fn allocate_then_look(thread: &mut Thread, object: &Object) -> Result<usize> {
//!     Object::allocate(thread, object.class())?;
//!     Ok(object.raw(thread).address())
//! }
//! ```
//!
//! ```compile_fail,E0502
//! # use mutator::{Object, Result, Thread};
//! fn look_then_allocate(thread: &mut Thread, object: &Object) -> Result<usize> {
//!     let raw = object.raw(thread);
//!     Object::allocate(thread, object.class())?;
//!     Ok(raw.address())
//! }
//! ```
//!
//! Another thread may collect while this one blocks.
//!
//! ```compile_fail,E0502
//! # use mutator::{Object, Thread};
//! fn look_then_block(thread: &mut Thread, object: &Object) -> usize {
//!     let raw = object.raw(thread);
//!     thread.blocking(std::thread::yield_now);
//!     raw.address()
//! }
//! ```
//!
//! A thread that has stopped the world has only `&Thread`, so it cannot allocate, which might wait for a collection.
//!
//! ```compile_fail,E0308
//! # use mutator::{Object, Thread};
//! fn allocate_in_a_stopped_world(thread: &mut Thread, object: &Object) {
//!     let world = thread.stop_the_world();
//!     _ = Object::allocate(world.thread(), object.class());
//! }
//! ```
//!
//! # No root is released twice, or used afterwards
//!
//! ```
//! # use mutator::{Root, SlotAccess, Thread};
//! fn use_then_release(thread: &Thread, root: Root) {
//!     root.get(thread);
//!     drop(root);
//! }
//! ```
//!
//! ```compile_fail,E0382
//! # use mutator::Root;
//! fn release_twice(root: Root) {
//!     drop(root);
//!     drop(root);
//! }
//! ```
//!
//! ```compile_fail,E0505
//! # use mutator::{Root, SlotAccess, Thread};
//! fn release_then_use(thread: &Thread, root: Root) {
//!     let slot: &metadata::RootSlot = &root;
//!     drop(root);
//!     slot.get(thread);
//! }
//! ```
//!
//! # No reference outlives its class
//!
//! ```
//! # use metadata::Class;
//! # use mutator::{ClassMirror, Kept, Object, Thread};
//! fn keep(thread: &Thread, object: Object) -> Kept<Class> {
//!     object.class().keep_alive(thread)
//! }
//! ```
//!
//! ```compile_fail,E0515
//! # use metadata::Class;
//! # use mutator::Object;
//! fn outlive_the_instance(object: Object) -> &'static Class {
//!     object.class()
//! }
//! ```
//!
//! The same holds for all that a class leads to,
//!
//! ```compile_fail,E0505
//! # use mutator::Object;
//! fn outlive_through_a_member(object: Object) -> String {
//!     let name = object.class().methods()[0].holder().name();
//!     drop(object);
//!     name.to_string()
//! }
//! ```
//!
//! and for what is found in a table that holds it weakly.
//!
//! ```compile_fail,E0502
//! # use metadata::Loader;
//! # use mutator::Thread;
//! fn outlive_a_safepoint(thread: &mut Thread) -> bool {
//!     let loaders = Loader::all(thread);
//!     thread.poll();
//!     loaders[0].is_boot()
//! }
//! ```
//!
//! An id or an address can be kept, but only unsafe code gets a reference from it.
//!
//! ```compile_fail,E0133
//! # use metadata::{Class, Id};
//! # use mutator::Thread;
//! fn trust_an_id(thread: &Thread, class: Id<Class>) -> bool {
//!     class.get(thread).is_array()
//! }
//! ```

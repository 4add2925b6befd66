//! A small VM for each test: generated code, one thread, a heap and metadata, all in low memory and never freed.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use asm::CpuFeatures;
use classfile::BasicType;
use interpreter::{CallResult, CallStub, Config, EntryPoints, Unplaced};
use layout::{CLASS_ALIGNMENT, HeaderMode, ObjectModel, ReferenceEncoding};
use vmdata::barrier::{CARD_SHIFT, REGION_SHIFT};
use vmdata::site::{BYTES_PER_BYTECODE, CallKind, CallSite};
use vmdata::*;

const ARENA_BYTES: usize = 2 << 20;
const STACK_BYTES: usize = 256 << 10;
pub const MAX_LOCALS: u32 = 300;

pub type Handler = Box<dyn Fn(&'static Vm, [usize; 3]) -> usize>;

pub struct Vm {
    pub config: Config,
    pub entries: EntryPoints,
    pub thread: &'static ThreadHead,
    pub handlers: RefCell<HashMap<RuntimeCall, std::rc::Rc<Handler>>>,
    pub log: RefCell<Vec<(RuntimeCall, [usize; 3])>>,
    free: Cell<usize>,
}

thread_local! {
    pub static CURRENT: Cell<Option<&'static Vm>> = const { Cell::new(None) };
}

pub fn read<T: Copy>(address: usize) -> T {
    // SAFETY: tests pass only addresses of their own arenas and of live frames.
    unsafe { std::ptr::with_exposed_provenance::<T>(address).read_unaligned() }
}

pub fn write<T>(address: usize, value: T) {
    // SAFETY: as for `read`.
    unsafe { std::ptr::with_exposed_provenance_mut::<T>(address).write_unaligned(value) }
}

pub fn view<T>(address: usize) -> &'static T {
    // SAFETY: tests pass only aligned addresses in arenas that are never freed, and zero is valid for every site.
    unsafe { &*std::ptr::with_exposed_provenance(address) }
}

pub fn write_bytes(address: usize, bytes: &[u8]) {
    (address..).zip(bytes).for_each(|(address, &byte)| write(address, byte));
}

pub fn address_of<T>(value: &T) -> usize {
    LowAddress::of(value).get()
}

/// Runs a test in every header mode and reference encoding, with and without each option.
pub fn in_every_configuration(test: impl Fn(&'static Vm)) {
    test(Vm::new());
    test(Vm::with(HeaderMode::NarrowClass, ReferenceEncoding::Narrow { shift: 0 }, CpuFeatures::default(), false));
    test(Vm::with(HeaderMode::WideClass, ReferenceEncoding::Wide, CpuFeatures::default(), true));
}

impl Vm {
    pub fn new() -> &'static Vm {
        Vm::with(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 3 }, CpuFeatures::detect(), true)
    }

    fn with(header: HeaderMode, references: ReferenceEncoding, features: CpuFeatures, options: bool) -> &'static Vm {
        let arena = low_memory::reserve(ARENA_BYTES, true).unwrap().get();
        let (cards, summary) = (arena, arena + (ARENA_BYTES >> CARD_SHIFT));
        let barrier = BarrierState {
            cards: (cards - (arena >> CARD_SHIFT)) as i32,
            summary: (summary - (arena >> REGION_SHIFT)) as i32,
        };
        let model = ObjectModel::new(header, references);
        let config = Config {
            is_debuggable: false,
            model,
            barrier,
            features,
            preview: options,
            profiling: options,
            counters: Default::default(),
            calls_with_references: options,
            returns_fields: false,
        };
        let thread = summary + CLASS_ALIGNMENT;
        write(thread, ThreadHead::default());
        let code = thread + size_of::<ThreadHead>().next_multiple_of(CLASS_ALIGNMENT);
        let (bytes, entries) = interpreter::generate(&config, crate::runtime::function).place(LowAddress::new(code));
        write_bytes(code, &bytes);

        let (thread, free) = (view(thread), Cell::new(code + bytes.len()));
        let vm = Vm { config, entries, thread, handlers: RefCell::default(), log: RefCell::default(), free };
        let vm = &*Box::leak(Box::new(vm));
        vm.thread.stack_limit.set((&raw const arena).addr() - STACK_BYTES);
        vm.thread.reserve_limit.set(vm.thread.stack_limit.get());
        vm.thread.limit.store(vm.thread.stack_limit.get(), Relaxed);
        vm.thread.tlab_top.set(vm.allocate(4096));
        vm.thread.tlab_end.set(vm.thread.tlab_top.get() + 4096);
        CURRENT.set(Some(vm));
        vm
    }

    pub fn allocate(&self, bytes: usize) -> usize {
        let address = self.free.get().next_multiple_of(CLASS_ALIGNMENT);
        self.free.set(address + bytes);
        address
    }

    pub fn leak<T>(&self, value: T) -> &'static T {
        let address = self.allocate(size_of::<T>());
        write(address, value);
        view(address)
    }

    pub fn root(&self, object: usize) -> u32 {
        address_of(self.leak(object)) as u32
    }

    pub fn install<T>(&self, code: Unplaced<T>) -> T {
        let base = self.allocate(code.size());
        let (bytes, addresses) = code.place(LowAddress::new(base));
        write_bytes(base, &bytes);
        addresses
    }

    pub fn on(&self, call: RuntimeCall, handler: impl Fn(&'static Vm, [usize; 3]) -> usize + 'static) {
        self.handlers.borrow_mut().insert(call, std::rc::Rc::new(Box::new(handler)));
    }

    /// The runtime calls since the last time.
    pub fn calls(&self) -> Vec<RuntimeCall> {
        self.log.take().into_iter().map(|(call, _)| call).collect()
    }

    pub fn last_arguments(&self) -> [usize; 3] {
        self.log.borrow().last().unwrap().1
    }

    pub fn method(&self, argument_slots: u32, result: BasicType, code: &[u8]) -> Method {
        // Misaligned on purpose: a switch is padded from the start of its method.
        let bytecode = self.allocate(code.len() + 1) + 1;
        write_bytes(bytecode, code);
        let sites = self.allocate(code.len() * BYTES_PER_BYTECODE);
        let head = self.leak(MethodHead { argument_slots, selector: 0x48, ..MethodHead::default() });
        let body = self.leak(MethodBody {
            bytecode,
            site_bias: sites.wrapping_sub(bytecode * BYTES_PER_BYTECODE),
            method: LowAddress::of(head),
            binding: 0.into(),
            mirror: LowAddress::NULL,
            argument_slots,
            max_locals: MAX_LOCALS,
            frame_size: frame::size(MAX_LOCALS, 24),
            invocations_left: 1000.into(),
            back_edges_left: 1000.into(),
            result,
            is_synchronized: false,
        });
        head.body.store(address_of(body) as u32, Relaxed);
        Method { head, body, sites }.entered_at(self.entries.method)
    }

    /// The bits of the result, or the runtime call that threw.
    pub fn call(&self, method: Method, arguments: &[u64]) -> Result<u64, RuntimeCall> {
        assert_eq!(arguments.len(), method.head.argument_slots as usize);
        let (mut result, exit_fp) = (CallResult::default(), self.thread.exit_fp.get());
        // SAFETY: the address is that of the call stub, and the method and its arguments agree.
        let thrown = unsafe {
            let stub: CallStub = std::mem::transmute(self.entries.call_stub.as_ptr::<()>());
            stub(self.thread, method.head, arguments.as_ptr(), &mut result)
        };
        assert_eq!(self.thread.exit_fp.get(), exit_fp);
        match method.body.result {
            _ if thrown != 0 => Err(RuntimeCall::ALL[thrown - 1]),
            BasicType::Void => Ok(0),
            BasicType::Long | BasicType::Reference => Ok(result.integer),
            BasicType::Double => Ok(result.float_bits),
            BasicType::Float => Ok((result.float_bits as u32).into()),
            _ => Ok((result.integer as u32).into()),
        }
    }

    pub fn run(&self, result: BasicType, code: &[u8], arguments: &[u64]) -> Result<u64, RuntimeCall> {
        self.call(self.method(arguments.len() as u32, result, code), arguments)
    }

    /// A class of 64-byte instances, to be changed by `adjust`.
    pub fn class(&self, parent: Option<&ClassHead>, adjust: impl FnOnce(&mut ClassHead)) -> &'static ClassHead {
        let address = LowAddress::new(self.allocate(CLASS_ALIGNMENT));
        let mut supers = parent.map_or_else(Default::default, |parent| parent.supers);
        let depth = supers.iter().position(|class| class.is_null()).unwrap();
        supers[depth] = address;
        let mut class = ClassHead {
            initial_mark: self.config.model.initial_mark(address.0, false),
            address,
            supers,
            display_offset: ClassHead::display_offset_at(depth),
            selector: address.0,
            vtable: 0.into(),
            selector_table: self.selector_table(&[]).into(),
            instance_size: 64,
            flat_offsets: 0,
            short_start: 0,
            special_view: LowAddress::NULL,
            mirror: LowAddress::NULL,
            component: LowAddress::NULL,
            has_finalizer: false,
            object_map: ObjectMap::Instance { references: &[] },
        };
        adjust(&mut class);
        write(address.get(), class);
        view(address.get())
    }

    pub fn selector_table(&self, entries: &[(u32, u32)]) -> u64 {
        const MASK: usize = 24;
        let table = self.allocate(MASK + 8);
        for &(selector, answer) in entries {
            let mut probes = (selector as usize..).step_by(8).map(|at| table + (at & MASK));
            write(probes.find(|&entry| read::<u64>(entry) == 0).unwrap(), [selector, answer]);
        }
        (MASK << 32 | table) as u64
    }

    pub fn object(&self, class: &ClassHead) -> usize {
        let object = self.allocate(256);
        write(object, class.initial_mark);
        if self.config.model.header_mode() != HeaderMode::Compact {
            write(object + ObjectModel::CLASS_WORD_OFFSET as usize, class.address);
        }
        object
    }

    pub fn class_of(&self, object: usize) -> usize {
        self.config.model.classes.class_address(read(object), || read(object + 8))
    }

    pub fn store_reference(&self, slot: usize, object: usize) {
        match self.config.model.references {
            ReferenceEncoding::Narrow { shift } => write(slot, (object >> shift) as u32),
            ReferenceEncoding::Wide => write(slot, object),
        }
    }

    /// The frame pointer of the frame that called the runtime.
    pub fn calling_frame(&self) -> usize {
        read(self.thread.exit_fp.get())
    }
}

pub fn frame_word(fp: usize, offset: i32) -> usize {
    fp.wrapping_add_signed(offset as isize)
}

#[derive(Clone, Copy)]
pub struct Method {
    pub head: &'static MethodHead,
    pub body: &'static MethodBody,
    sites: usize,
}

impl Method {
    pub fn entered_at(self, entry: LowAddress) -> Method {
        self.head.from_interpreter.store(entry.get(), Relaxed);
        self
    }

    pub fn address(self) -> u32 {
        address_of(self.head) as u32
    }

    pub fn site<T>(self, bci: usize) -> &'static T {
        view(self.sites + bci * BYTES_PER_BYTECODE)
    }

    pub fn link(self, bci: usize, kind: CallKind, callee: Method) -> &'static CallSite {
        let site: &CallSite = self.site(bci);
        fill_call_site(site, kind, callee);
        site
    }
}

pub fn fill_call_site(site: &CallSite, kind: CallKind, callee: Method) {
    site.kind.store(kind as u8, Relaxed);
    site.result.store(callee.body.result as u8, Relaxed);
    site.argument_slots.store(callee.head.argument_slots as u16, Relaxed);
    site.method.store(callee.address(), Relaxed);
}

/// An `int` slot, with garbage in the half that has no meaning.
pub fn int(value: i32) -> u64 {
    0xdead_beef << 32 | bits(value)
}

/// An `int` result.
pub fn bits(value: i32) -> u64 {
    (value as u32).into()
}

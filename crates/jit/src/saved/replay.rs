//! Asks a tape's questions again.

use classfile::BasicType;
use compiler::environment::Environment;
use vmdata::RuntimeCall;

use super::tape::Topic;
use super::transcript::Transcript;

impl Transcript<'_> {
    /// Asks the tape's questions, until the end or the first answer that differs. Says whether it could ask them all.
    pub fn replay(&mut self) -> bool {
        while let Some((subject, topic)) = self.tape.get_mut().next_question() {
            let other = match topic {
                Topic::IsSubtype(other) | Topic::Select(other) | Topic::UniqueTarget(other) => other,
                _ => subject,
            };
            let (subject, other) = (subject.address(), other.address());
            if self.real(subject).is_null() || self.real(other).is_null() {
                return false;
            }
            match topic {
                Topic::Settings => self.translate_settings(),
                Topic::Class => _ = self.class(subject),
                Topic::IsSubtype(_) => _ = self.is_subtype(subject, other),
                Topic::InstanceFields => _ = self.instance_fields(subject),
                Topic::UniqueClass => _ = self.unique_class(subject),
                Topic::BasicArrayClass(ty) => _ = self.basic_array_class(BasicType::ALL[usize::from(ty)]),
                Topic::ArrayClassOfMirror => _ = self.array_class_of_mirror(subject),
                Topic::Method => _ = self.method(subject),
                Topic::Select(_) => _ = self.select(subject, other),
                Topic::UniqueTarget(_) => _ = self.unique_target(subject, other),
                Topic::CopyOf(context) => _ = self.copy_of(subject, context),
                Topic::IsCopy => _ = self.is_copy(subject),
                Topic::InlineCache => _ = self.inline_cache(subject),
                Topic::FieldSite(bci) => _ = self.field_site(subject, bci),
                Topic::CallSite(bci) => _ = self.call_site(subject, bci),
                Topic::ConstantSite(bci) => _ = self.constant_site(subject, bci),
                Topic::NewSite(bci) => _ = self.new_site(subject, bci),
                Topic::TypeCheckSite(bci) => _ = self.type_check_site(subject, bci),
                Topic::ElementSite(bci) => _ = self.element_site(subject, bci),
                Topic::CatchClass(index) => _ = self.catch_class(subject, index),
                Topic::Counts(bci) => _ = self.counts(subject, bci),
                Topic::HasFailed(bci, reason) => _ = self.has_failed(subject, bci, reason),
                Topic::SeenClasses => _ = self.other_classes(Vec::new()),
                Topic::Mirror => _ = self.mirror(subject),
                Topic::MirroredClass => _ = self.mirrored_class(subject),
                Topic::ClassOf => _ = self.class_of(subject),
                Topic::Read(offset, ty) => _ = self.read(subject, offset, BasicType::ALL[usize::from(ty)]),
                Topic::BoxCache => _ = self.box_cache(subject),
                Topic::UnseenException(call) => _ = self.unseen_exception(RuntimeCall::ALL[usize::from(call)]),
                Topic::IntrinsicStub(name) => _ = self.intrinsic_stub(&name),
            }
        }
        true
    }
}

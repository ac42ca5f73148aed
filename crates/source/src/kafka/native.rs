//! The librdkafka calls that the `rdkafka` crate does not wrap, and the only `unsafe` code here.
//!
//! Its `poll` costs an event and an allocation for each message, and does not say which topic reached its end, or
//! at what offset. It has no topic ids and no leader epochs either.
//!
//! Every handle is destroyed once, by [`Owned`] or [`Fetched`], and borrows the client, which must outlive it.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings::{self as sys, rd_kafka_admin_op_t as AdminOp};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Offset as KafkaOffset, TopicPartitionList};
use tributary_ledger::Partition;

use super::client::{Consumer, SharedClient};

/// By default OpenSSL frees its locks at exit, which crashes a thread that is just then creating a client.
pub(super) fn keep_openssl_at_exit() {
    const NO_ATEXIT: u64 = 0x0008_0000;
    unsafe extern "C" {
        fn OPENSSL_init_crypto(options: u64, settings: *const std::ffi::c_void) -> c_int;
    }
    // SAFETY: librdkafka links the library, the settings are optional, and any thread may call it, repeatedly.
    unsafe { OPENSSL_init_crypto(NO_ATEXIT, ptr::null()) };
}

struct Owned<'client, T> {
    pointer: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T),
    client: PhantomData<&'client Consumer>,
}

impl<T> Owned<'_, T> {
    /// # Safety
    /// `pointer` is null, or a handle that nothing else destroys and that `destroy` frees.
    unsafe fn new(pointer: *mut T, destroy: unsafe extern "C" fn(*mut T)) -> Result<Self, Code> {
        Ok(Self { pointer: NonNull::new(pointer).ok_or(Code::Fail)?, destroy, client: PhantomData })
    }

    fn get(&self) -> *mut T {
        self.pointer.as_ptr()
    }
}

impl<T> Drop for Owned<'_, T> {
    fn drop(&mut self) {
        // SAFETY: promised by the caller of `new`.
        unsafe { (self.destroy)(self.get()) }
    }
}

type Queue<'client> = Owned<'client, sys::rd_kafka_queue_t>;

fn new_queue(consumer: &Consumer) -> Result<Queue<'_>, Code> {
    // SAFETY: the client is alive, and the new queue is ours.
    unsafe { Owned::new(sys::rd_kafka_queue_new(consumer.client().native_ptr()), sys::rd_kafka_queue_destroy) }
}

/// One queue for the messages of many partitions, apart from the client's logs and errors.
pub(super) struct FetchQueue<'client> {
    partitions: Vec<Queue<'client>>,
    queue: Queue<'client>,
}

impl<'client> FetchQueue<'client> {
    /// Call this before the partitions are assigned.
    pub(super) fn new<'a>(
        consumer: &'client Consumer,
        partitions: impl Iterator<Item = &'a Partition>,
    ) -> Result<Self, Code> {
        let mut this = Self { partitions: Vec::new(), queue: new_queue(consumer)? };
        for at in partitions {
            let topic = CString::new(at.stream.as_str()).map_err(|_| Code::InvalidTopic)?;
            // SAFETY: the client and the name are alive, and the call returns a reference of our own.
            unsafe {
                let queue =
                    sys::rd_kafka_queue_get_partition(consumer.client().native_ptr(), topic.as_ptr(), at.number);
                let queue = Owned::new(queue, sys::rd_kafka_queue_destroy)?;
                sys::rd_kafka_queue_forward(queue.get(), this.queue.get());
                this.partitions.push(queue);
            }
        }
        Ok(this)
    }

    /// Appends up to `limit` messages, waiting up to `wait` for that many.
    pub(super) fn take(&self, limit: usize, wait: Duration, into: &mut Vec<Fetched<'client>>) {
        into.reserve(limit);
        // SAFETY: there is room for `limit` pointers, `Fetched` is laid out as one, and the call says how many it wrote.
        unsafe {
            let room = into.spare_capacity_mut().as_mut_ptr().cast();
            let taken = sys::rd_kafka_consume_batch_queue(self.queue.get(), millis(wait), room, limit);
            into.set_len(into.len() + usize::try_from(taken).unwrap_or(0));
        }
    }
}

impl Drop for FetchQueue<'_> {
    fn drop(&mut self) {
        for partition in &self.partitions {
            // SAFETY: the queue is alive, and null means "forward no more".
            unsafe { sys::rd_kafka_queue_forward(partition.get(), ptr::null_mut()) }
        }
    }
}

/// A client's handle on a topic. While there is one, the client keeps track of the topic's leaders.
pub(super) struct Topic {
    pointer: NonNull<sys::rd_kafka_topic_t>,
    client: Arc<SharedClient>,
}

// SAFETY: librdkafka's topic handles may be used and destroyed on any thread.
unsafe impl Send for Topic {}

impl Topic {
    pub(super) fn new(client: &Arc<SharedClient>, name: &str) -> Result<Self, Code> {
        let name = CString::new(name).map_err(|_| Code::InvalidTopic)?;
        // SAFETY: the client and the name are alive, null means the client's own settings, and the handle is ours.
        let pointer = unsafe { sys::rd_kafka_topic_new(client.client().native_ptr(), name.as_ptr(), ptr::null_mut()) };
        Ok(Self { pointer: NonNull::new(pointer).ok_or(Code::Fail)?, client: Arc::clone(client) })
    }

    pub(super) fn is_of(&self, client: &Arc<SharedClient>) -> bool {
        Arc::ptr_eq(&self.client, client)
    }

    /// Fetches these partitions from these offsets, until the result is dropped. Unlike an assignment, this leaves the
    /// client's other partitions alone. Nobody else may fetch the same ones meanwhile.
    pub(super) fn fetch(&self, offsets: &[(i32, i64)]) -> Result<Fetching<'_>, Code> {
        let queue = FetchQueue { partitions: Vec::new(), queue: new_queue(&self.client)? };
        let mut fetching = Fetching { topic: self, partitions: Vec::new(), queue };
        for &(partition, offset) in offsets {
            // SAFETY: the topic and the queue are alive, and the last error is this thread's own.
            unsafe {
                if sys::rd_kafka_consume_start_queue(
                    self.pointer.as_ptr(),
                    partition,
                    offset,
                    fetching.queue.queue.get(),
                ) != 0
                {
                    return Err(sys::rd_kafka_last_error().into());
                }
            }
            fetching.partitions.push(partition);
        }
        Ok(fetching)
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and its client is dropped only afterwards.
        unsafe { sys::rd_kafka_topic_destroy(self.pointer.as_ptr()) }
    }
}

/// Some partitions of one topic that are being fetched.
pub(super) struct Fetching<'topic> {
    topic: &'topic Topic,
    partitions: Vec<i32>,
    pub(super) queue: FetchQueue<'topic>,
}

impl Drop for Fetching<'_> {
    fn drop(&mut self) {
        for partition in &self.partitions {
            // SAFETY: the topic is alive. The call returns once nothing more will be put into the queue.
            unsafe { sys::rd_kafka_consume_stop(self.topic.pointer.as_ptr(), *partition) };
        }
    }
}

/// A message, a partition's end, or an error.
#[repr(transparent)]
pub(super) struct Fetched<'client>(NonNull<sys::rd_kafka_message_t>, PhantomData<&'client Consumer>);

impl Fetched<'_> {
    fn fields(&self) -> &sys::rd_kafka_message_t {
        // SAFETY: the message lives until `self` is dropped.
        unsafe { self.0.as_ref() }
    }

    pub(super) fn error(&self) -> Option<Code> {
        as_error(self.fields().err)
    }

    pub(super) fn topic(&self) -> &[u8] {
        let topic = self.fields().rkt;
        // SAFETY: the message holds a reference to its topic, which owns the name.
        if topic.is_null() { &[] } else { unsafe { CStr::from_ptr(sys::rd_kafka_topic_name(topic)).to_bytes() } }
    }

    pub(super) fn partition(&self) -> i32 {
        self.fields().partition
    }

    pub(super) fn offset(&self) -> i64 {
        self.fields().offset
    }

    /// Not for an error.
    pub(super) fn leader_epoch(&self) -> Option<i32> {
        // SAFETY: the message is alive.
        Some(unsafe { sys::rd_kafka_message_leader_epoch(self.0.as_ptr()) }).filter(|epoch| *epoch >= 0)
    }

    pub(super) fn timestamp(&self) -> Option<i64> {
        // SAFETY: the message is alive, and the timestamp's type is an optional output.
        Some(unsafe { sys::rd_kafka_message_timestamp(self.0.as_ptr(), ptr::null_mut()) }).filter(|time| *time != -1)
    }

    /// For an error, its description.
    pub(super) fn value(&self) -> Option<&[u8]> {
        let message = self.fields();
        // SAFETY: a payload that is not null has `len` bytes, and lives as long as the message.
        (!message.payload.is_null()).then(|| unsafe { slice::from_raw_parts(message.payload.cast(), message.len) })
    }

    pub(super) fn key(&self) -> Option<&[u8]> {
        let message = self.fields();
        // SAFETY: a key that is not null has `key_len` bytes, and lives as long as the message.
        (!message.key.is_null()).then(|| unsafe { slice::from_raw_parts(message.key.cast(), message.key_len) })
    }

    pub(super) fn for_each_header(&self, mut visit: impl FnMut(&[u8], Option<&[u8]>)) {
        let (mut headers, mut name, mut value, mut size) = (ptr::null_mut(), ptr::null(), ptr::null(), 0);
        // SAFETY: the message owns its headers. A call that succeeds yields a C string, and null or `size` bytes.
        unsafe {
            if as_error(sys::rd_kafka_message_headers(self.0.as_ptr(), &mut headers)).is_some() {
                return;
            }
            let mut index = 0;
            while as_error(sys::rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut size)).is_none() {
                let value = (!value.is_null()).then(|| slice::from_raw_parts(value.cast(), size));
                visit(CStr::from_ptr(name).to_bytes(), value);
                index += 1;
            }
        }
    }
}

impl Drop for Fetched<'_> {
    fn drop(&mut self) {
        // SAFETY: the queue handed this message to us alone.
        unsafe { sys::rd_kafka_message_destroy(self.0.as_ptr()) }
    }
}

pub(super) struct TopicDescription {
    pub name: String,
    /// Zero if the broker has no topic ids.
    pub id: u128,
    pub partitions: i32,
    pub error: Option<Code>,
}

pub(super) fn cluster_id(consumer: &Consumer, broker: i32, limit: Duration) -> Result<String, Code> {
    let operation = AdminOp::RD_KAFKA_ADMIN_OP_DESCRIBECLUSTER;
    let event = request(consumer, operation, Some(broker), limit, |client, options, queue| {
        // SAFETY: `request` passes live handles.
        unsafe { sys::rd_kafka_DescribeCluster(client, options, queue) }
    })?;
    // SAFETY: the event answers that request, and owns the id until it is copied.
    unsafe {
        let result = sys::rd_kafka_event_DescribeCluster_result(event.get());
        Ok(text(sys::rd_kafka_DescribeCluster_result_cluster_id(result)))
    }
}

pub(super) fn describe_topics(
    consumer: &Consumer,
    broker: i32,
    topics: &[String],
    limit: Duration,
) -> Result<Vec<TopicDescription>, Code> {
    let names: Result<Vec<CString>, _> = topics.iter().map(|topic| CString::new(topic.as_str())).collect();
    let names = names.map_err(|_| Code::InvalidTopic)?;
    let mut pointers: Vec<*const c_char> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the call copies the names into a collection that is ours.
    let collection = unsafe {
        let collection = sys::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        Owned::new(collection, sys::rd_kafka_TopicCollection_destroy)?
    };
    let event =
        request(consumer, AdminOp::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, Some(broker), limit, |client, options, queue| {
            // SAFETY: `request` passes live handles, and the call copies the collection.
            unsafe { sys::rd_kafka_DescribeTopics(client, collection.get(), options, queue) }
        })?;
    // SAFETY: the event answers that request, and owns `count` descriptions, each with an id, until they are copied.
    unsafe {
        let mut count = 0;
        let result = sys::rd_kafka_event_DescribeTopics_result(event.get());
        let descriptions = sys::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        let described = (0..count).map(|index| {
            let topic = *descriptions.add(index);
            let (id, error) =
                (sys::rd_kafka_TopicDescription_topic_id(topic), sys::rd_kafka_TopicDescription_error(topic));
            let high = sys::rd_kafka_Uuid_most_significant_bits(id).cast_unsigned();
            let low = sys::rd_kafka_Uuid_least_significant_bits(id).cast_unsigned();
            let mut partitions = 0;
            sys::rd_kafka_TopicDescription_partitions(topic, &mut partitions);
            TopicDescription {
                name: text(sys::rd_kafka_TopicDescription_name(topic)),
                id: u128::from(high) << 64 | u128::from(low),
                partitions: i32::try_from(partitions).unwrap_or(i32::MAX),
                error: if error.is_null() { None } else { as_error(sys::rd_kafka_error_code(error)) },
            }
        });
        Ok(described.collect())
    }
}

pub(super) struct ListedOffset {
    pub offset: i64,
    /// With the end of a partition, that of its current leader.
    pub leader_epoch: Option<i32>,
}

/// By partition, the offset that it was asked for, or why it gave none.
pub(super) type ListedOffsets = BTreeMap<Partition, Result<ListedOffset, Code>>;

/// One request to each leader. Unlike `offsets_for_times`, it returns what the others say when one of them fails.
pub(super) fn list_offsets(
    consumer: &Consumer,
    wanted: &TopicPartitionList,
    limit: Duration,
) -> Result<ListedOffsets, Code> {
    let event = request(consumer, AdminOp::RD_KAFKA_ADMIN_OP_LISTOFFSETS, None, limit, |client, options, queue| {
        let committed = sys::rd_kafka_IsolationLevel_t::RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED;
        // SAFETY: `request` passes live handles, a valid level yields no error to free, and the call copies the list.
        unsafe {
            sys::rd_kafka_AdminOptions_set_isolation_level(options, committed);
            sys::rd_kafka_ListOffsets(client, wanted.ptr(), options, queue);
        }
    })?;
    // SAFETY: the event answers that request, and owns `count` answers, each with a partition, until they are copied.
    unsafe {
        let mut count = 0;
        let result = sys::rd_kafka_event_ListOffsets_result(event.get());
        let answers = sys::rd_kafka_ListOffsets_result_infos(result, &mut count);
        let listed = (0..count).map(|index| {
            let answer = sys::rd_kafka_ListOffsetsResultInfo_topic_partition(*answers.add(index));
            let leader_epoch = Some(sys::rd_kafka_topic_partition_get_leader_epoch(answer)).filter(|epoch| *epoch >= 0);
            let listed = match as_error((*answer).err) {
                Some(code) => Err(code),
                // A leader that does not answer leaves its partitions with neither an offset nor an error.
                None if (*answer).offset < 0 => Err(Code::OperationTimedOut),
                None => Ok(ListedOffset { offset: (*answer).offset, leader_epoch }),
            };
            (Partition { stream: text((*answer).topic), number: (*answer).partition }, listed)
        });
        Ok(listed.collect())
    }
}

/// Moves an assigned partition, and has its leader confirm that the epoch reaches the offset.
pub(super) fn seek(
    consumer: &Consumer,
    at: &Partition,
    offset: i64,
    leader_epoch: i32,
    limit: Duration,
) -> Result<(), Code> {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(&at.stream, at.number, KafkaOffset::Offset(offset)).map_err(|_| Code::InvalidArgument)?;
    // SAFETY: the client and the list are alive, the list has one element, and an error is ours to free.
    unsafe {
        let element = (*list.ptr()).elems;
        sys::rd_kafka_topic_partition_set_leader_epoch(element, leader_epoch);
        let error = sys::rd_kafka_seek_partitions(consumer.client().native_ptr(), list.ptr(), millis(limit));
        let code = match Owned::new(error, sys::rd_kafka_error_destroy) {
            Ok(error) => sys::rd_kafka_error_code(error.get()),
            Err(_) => (*element).err,
        };
        as_error(code).map_or(Ok(()), Err)
    }
}

/// How many members the group has, under either consumer protocol.
pub(super) fn group_members(consumer: &Consumer, group: &str, limit: Duration) -> Result<usize, Code> {
    let name = CString::new(group).map_err(|_| Code::InvalidGroupId)?;
    let operation = AdminOp::RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS;
    let event = request(consumer, operation, None, limit, |client, options, queue| {
        // SAFETY: `request` passes live handles, and the call copies the one name.
        unsafe { sys::rd_kafka_DescribeConsumerGroups(client, &mut name.as_ptr(), 1, options, queue) }
    })?;
    // SAFETY: the event answers that request, and owns `count` descriptions.
    unsafe {
        let mut count = 0;
        let result = sys::rd_kafka_event_DescribeConsumerGroups_result(event.get());
        let groups = sys::rd_kafka_DescribeConsumerGroups_result_groups(result, &mut count);
        let group = if count == 1 { *groups } else { return Err(Code::Fail) };
        let error = sys::rd_kafka_ConsumerGroupDescription_error(group);
        match if error.is_null() { None } else { as_error(sys::rd_kafka_error_code(error)) } {
            None => Ok(sys::rd_kafka_ConsumerGroupDescription_member_count(group)),
            Some(Code::GroupIdNotFound) => Ok(0),
            Some(code) => Err(code),
        }
    }
}

/// Commits offsets for a group that has no members.
pub(super) fn alter_group(
    consumer: &Consumer,
    group: &str,
    offsets: &TopicPartitionList,
    limit: Duration,
) -> Result<(), Code> {
    let name = CString::new(group).map_err(|_| Code::InvalidGroupId)?;
    // SAFETY: the call copies the name and the list into a request that is ours.
    let change = unsafe {
        let change = sys::rd_kafka_AlterConsumerGroupOffsets_new(name.as_ptr(), offsets.ptr());
        Owned::new(change, sys::rd_kafka_AlterConsumerGroupOffsets_destroy)?
    };
    let operation = AdminOp::RD_KAFKA_ADMIN_OP_ALTERCONSUMERGROUPOFFSETS;
    let event = request(consumer, operation, None, limit, |client, options, queue| {
        // SAFETY: `request` passes live handles, and the call copies the one change.
        unsafe { sys::rd_kafka_AlterConsumerGroupOffsets(client, &mut change.get(), 1, options, queue) }
    })?;
    // SAFETY: the event answers that request, and owns `count` results, each with an error or a list of `cnt` partitions.
    unsafe {
        let mut count = 0;
        let result = sys::rd_kafka_event_AlterConsumerGroupOffsets_result(event.get());
        let groups = sys::rd_kafka_AlterConsumerGroupOffsets_result_groups(result, &mut count);
        let group = if count == 1 { *groups } else { return Err(Code::Fail) };
        let error = sys::rd_kafka_group_result_error(group);
        if !error.is_null() {
            return as_error(sys::rd_kafka_error_code(error)).map_or(Ok(()), Err);
        }
        let list = sys::rd_kafka_group_result_partitions(group).as_ref().ok_or(Code::Fail)?;
        (0..list.cnt as usize).find_map(|index| as_error((*list.elems.add(index)).err)).map_or(Ok(()), Err)
    }
}

/// Sends one admin request, to `broker` if one is given, and waits for its successful answer.
fn request(
    consumer: &Consumer,
    operation: AdminOp,
    broker: Option<i32>,
    limit: Duration,
    send: impl FnOnce(*mut sys::rd_kafka_t, *mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
) -> Result<Owned<'_, sys::rd_kafka_event_t>, Code> {
    let (client, queue) = (consumer.client().native_ptr(), new_queue(consumer)?);
    let check = |code| as_error(code).map_or(Ok(()), Err);
    let mut detail: [c_char; 256] = [0; 256];
    let (detail, room) = (detail.as_mut_ptr(), 256);
    // SAFETY: the client, the queue and the buffer are alive, and the options and the event are ours.
    unsafe {
        let options =
            Owned::new(sys::rd_kafka_AdminOptions_new(client, operation), sys::rd_kafka_AdminOptions_destroy)?;
        check(sys::rd_kafka_AdminOptions_set_request_timeout(options.get(), millis(limit), detail, room))?;
        if let Some(broker) = broker {
            check(sys::rd_kafka_AdminOptions_set_broker(options.get(), broker, detail, room))?;
        }
        send(client, options.get(), queue.get());
        // The request times out first, and answers with that error.
        let event = sys::rd_kafka_queue_poll(queue.get(), millis(limit + Duration::from_secs(1)));
        let event = Owned::new(event, sys::rd_kafka_event_destroy).map_err(|_| Code::OperationTimedOut)?;
        check(sys::rd_kafka_event_error(event.get()))?;
        Ok(event)
    }
}

fn as_error(code: sys::rd_kafka_resp_err_t) -> Option<Code> {
    (code != sys::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR).then(|| code.into())
}

fn millis(duration: Duration) -> c_int {
    c_int::try_from(duration.as_micros().div_ceil(1000)).unwrap_or(c_int::MAX)
}

/// # Safety
/// `pointer` is null or a C string.
unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: promised by the caller.
    if pointer.is_null() { String::new() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned() }
}

#include "sampler/mpi/point_to_point.h"

#include "sampler/preload/arena.h"

void on_partitioned_post(struct call *call, word count, word type, word tag)
{
    if (call->peer == PEER_NONE) {
        call_moves_nothing(call);
        return;
    }
    struct request *request = remember_receive(call, tag, REQUEST_RECEIVE_OF_KNOWN_SIZE);
    if (request != NULL)
        request->bytes_received = call_bytes(call, count, type);
}

void on_exchange_posted(struct call *call, word count, word type, word tag, word source,
                        word receive_tag)
{
    on_send(call, count, type, tag);
    call->peer = comm_world_rank(call->comm, (int)source);
    if (call->peer == PEER_NONE)
        return;
    remember_receive(call, receive_tag, REQUEST_EXCHANGE);
    event_set_message(call_part(call, TRACE_POSTED, call->request), call->use->comm, call->peer,
                      portable_tag(receive_tag), 0);
}

void on_claim(struct call *call, word message, word status)
{
    if (call->peer == PEER_NONE)
        return;
    call->peer = comm_world_rank(call->comm, status_source(status));
    word handle = handle_at(message, 0);
    request_note_reuse(handle);
    call_remember(call, handle, REQUEST_MESSAGE);
    event_set_message(call_part(call, TRACE_POSTED, handle), call->use->comm, call->peer,
                      status_tag(status), 0);
}

/* Takes the peer and the communicator from the probe that claimed the message. The claim ends
 * here, because MPI frees its handle even if the receive fails. */
void before_claim_ends(struct call *call, word message)
{
    struct request *claim = call_note_handle(call, message);
    if (claim == NULL)
        return;
    call->peer = claim->peer;
    call->use = comm_use_for(call->thread, claim->comm);
    request_remove(claim);
}

static bool show_claim(struct call *call, word count, word type)
{
    if (call->use == NULL)
        return false;
    call_shows_buffer(call, count, type);
    event_set_message(call->event, call->use->comm, call->peer, 0, 0);
    return true;
}

void on_claimed_receive(struct call *call, word count, word type, word status)
{
    if (!show_claim(call, count, type))
        return;
    uint64_t bytes = status_bytes(status);
    count_received(call->site, call->use, call->peer, bytes);
    event_set_message(call_part(call, TRACE_RECEIVED, call->earlier_handle), call->use->comm,
                      call->peer, status_tag(status), bytes);
}

void on_claimed_post(struct call *call, word count, word type)
{
    struct request *request =
        show_claim(call, count, type) ? call_remember(call, call->request, REQUEST_RECEIVE) : NULL;
    if (request != NULL) {
        request->comm = call->use->comm;
        request->message = call->earlier_handle;
    }
}

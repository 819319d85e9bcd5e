/* The record's table of calls. It has a fixed size, however long the program runs. */
#include "watch.h"

/* Past the first limit, a call from a new line is counted without its line. */
enum { MOST_WITH_PLACE = MOST_ENTRIES * 3 / 4, SLOTS = MOST_ENTRIES * 2, LATENCY_AS_BYTES = 64 << 10 };

struct key { const struct call *call; const struct place *place; int memory, traits; };
static struct slot { struct key key; struct entry *entry; } slots[SLOTS];

static int matches(const struct slot *slot, const struct key *key)
{
    return LOAD(slot->entry) && !memcmp(&slot->key, key, sizeof *key);
}

static struct slot *slot_of(const struct key *key)
{
    unsigned at = hash_of((uintptr_t) key->call * 31 + (uintptr_t) key->place + key->memory + key->traits * 8);
    while (LOAD(slots[at % SLOTS].entry) && !matches(slots + at % SLOTS, key))
        at++;
    return slots + at % SLOTS;
}

static struct entry *new_entry(const struct key *key)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    struct slot *slot = slot_of(key);
    if (!slot->entry && record->header.entries < MOST_ENTRIES) {
        struct entry *entry = record->entries + record->header.entries;
        *entry = (struct entry){store_text(key->call->name), key->call->kind, key->memory, key->traits,
                                key->place->file, key->place->position, key->place->stamp};
        look_up_fault(entry, key->call->name);
        note_context();
        STORE(record->header.entries, record->header.entries + 1);
        slot->key = *key;
        STORE(slot->entry, entry);
    }
    struct entry *entry = slot->entry;
    pthread_mutex_unlock(&lock);
    return entry;
}

/* NULL once the table is full. */
struct entry *entry_of(const struct call *call, void *caller, enum memory memory, int traits)
{
    struct key key = {call, place_of(caller), memory, traits};
    struct slot *slot = slot_of(&key);
    if (!matches(slot, &key) && record->header.entries >= MOST_WITH_PLACE) {
        key.place = place_of(NULL);
        slot = slot_of(&key);
    }
    return matches(slot, &key) ? slot->entry : new_entry(&key);
}

/* The quickest call for its size is the one that waited least for another rank. */
void count_call(struct entry *entry, int messages, size_t bytes, number time)
{
    if (!ADD(entry->count, 1)
        || (double) time * (entry->quickest_bytes + LATENCY_AS_BYTES)
               < (double) entry->quickest_time * (bytes + LATENCY_AS_BYTES)) {
        entry->quickest_time = time;
        entry->quickest_bytes = bytes;
    }
    ADD(entry->messages, messages);
    ADD(entry->bytes, bytes);
    ADD(entry->time, time);
}

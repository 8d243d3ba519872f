/* A text is looked up as it is, then without the spaces around it, and then by its meaning. That has no spaces, letter
   case or compatibility characters, and is a number if it looks like one. It is read byte by byte, so needs no room. */

#define NET_LONGEST_NUMBER 100

typedef struct {
    const unsigned char *next, *end; /* what is left of the text */
    const unsigned char *pending; /* what is left of a character's fold */
    int follows_digit;
} net_reader;

/* Take one character, and return its bytes. */
static uint32_t net_take_character(net_reader *reader)
{
    uint32_t character = *reader->next++;
    int left = (character >= 0xC0) + (character >= 0xE0) + (character >= 0xF0);
    while (left-- && reader->next < reader->end && (*reader->next & 0xC0) == 0x80) {
        character = character << 8 | *reader->next++;
    }
    return character;
}

static const net_fold *net_fold_of(uint32_t character)
{
    size_t low = 0, high = sizeof net_folds / sizeof *net_folds;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (net_folds[middle].character == character) return net_folds + middle;
        if (net_folds[middle].character < character) low = middle + 1; else high = middle;
    }
    return NULL;
}

/* The text without the spaces at its ends, and if asked without the zero-width marks there. */
static net_reader net_trimmed(net_reader reader, int of_marks_too)
{
    net_reader kept = reader;
    kept.end = kept.next;
    while (reader.next < reader.end) {
        const unsigned char *const start = reader.next;
        const uint32_t character = net_take_character(&reader);
        const net_fold *const fold = net_fold_of(character);
        const int is_mark =
            character == 0xE2808B || character == 0xE2808E || character == 0xE2808F || character == 0xEFBBBF;
        if ((fold && fold->is_space) || (of_marks_too && is_mark)) continue;
        if (kept.next == kept.end) kept.next = start;
        kept.end = reader.next;
    }
    return kept;
}

/* Each of these three takes a byte, or gives 0 at the end: of the text itself, of its folds, and of its meaning. */
static int net_take_byte(net_reader *reader)
{
    return reader->next < reader->end ? *reader->next++ : 0;
}

static int net_take_folded(net_reader *reader)
{
    while (!(reader->pending && *reader->pending)) {
        if (reader->next == reader->end) return 0;
        net_reader ahead = *reader;
        const net_fold *const fold = net_fold_of(net_take_character(&ahead));
        if (!fold) return net_take_byte(reader);
        reader->next = ahead.next;
        reader->pending = net_texts + fold->text;
    }
    return *reader->pending++;
}

static int net_is_digit(int byte)
{
    return byte >= '0' && byte <= '9';
}

/* This skips idle decimals after a digit: ".0" in an interval such as (0.0, 5.0], and ",0" or ",00" at the end. */
static int net_take_meant(net_reader *reader)
{
    int byte = net_take_folded(reader);
    while (reader->follows_digit && (byte == '.' || byte == ',')) {
        net_reader ahead = *reader;
        if (net_take_folded(&ahead) != '0') break;
        const int next = net_take_folded(&ahead);
        const int is_idle = byte == '.' ? next == ',' || next == ']' || next == ')'
                                        : !next || (next == '0' && !net_take_folded(&ahead));
        if (!is_idle) break;
        *reader = ahead;
        byte = byte == '.' ? next : 0;
    }
    reader->follows_digit = net_is_digit(byte);
    return byte;
}

/* If the text means a number, write that in the one form that net_entries has, and return its length. Else return 0.
   The form is a space, any minus, the digits without zeros at their ends, e, and $exponent_offset + the exponent. */
static size_t net_write_number(net_reader reader, unsigned char *number)
{
    char plain[NET_LONGEST_NUMBER + 1] = {0};
    size_t length = 0;
    for (int byte = net_take_meant(&reader); byte; byte = net_take_meant(&reader)) {
        if (length == NET_LONGEST_NUMBER || byte > 127) return 0;
        plain[length++] = (char)byte;
    }
    const char *next = !strcmp(plain, "true") ? "1" : !strcmp(plain, "false") ? "0" : plain;
    int exponent = $exponent_offset, has_point = 0, has_digits = 0;
    length = 0;
    number[length++] = ' ';
    if (*next == '-') number[length++] = '-';
    if (*next == '-' || *next == '+') next++;
    const size_t start = length;
    for (; net_is_digit(*next) || (*next == '.' && !has_point); next++) {
        if (*next == '.') {
            has_point = 1;
            continue;
        }
        has_digits = 1;
        exponent -= has_point;
        if (length > start || *next != '0') number[length++] = (unsigned char)*next;
    }
    if (*next == 'e') {
        const int sign = *++next == '-' ? -1 : 1;
        int size = 0, digits = 0;
        if (*next == '-' || *next == '+') next++;
        for (; digits < 3 && net_is_digit(*next); digits++) size = 10 * size + (*next++ - '0');
        if (!digits) return 0;
        exponent += sign * size;
    }
    if (*next || !has_digits) return 0;
    if (length == start) {
        number[1] = '0';
        return 2;
    }
    for (; number[length - 1] == '0'; length--) exponent++;
    number[length++] = 'e';
    for (int unit = 1000; unit; unit /= 10) number[length++] = (unsigned char)('0' + exponent / unit % 10);
    return length;
}

/* Among the entries from `low` up to `high`, the one whose text is what `take` reads. */
static const net_entry *net_find(size_t low, size_t high, net_reader text, int (*take)(net_reader *))
{
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        const unsigned char *known = net_texts + net_entries[middle].text;
        net_reader reader = text;
        int byte = take(&reader);
        for (; byte && byte == *known; known++) byte = take(&reader);
        if (byte == *known) return net_entries + middle;
        if (byte > *known) low = middle + 1; else high = middle;
    }
    return NULL;
}

static uint32_t net_code_of(const net_field *field, const char *text)
{
    net_reader reader = {(const unsigned char *)text, (const unsigned char *)text + strlen(text), NULL, 0};
    const net_entry *entry = net_find(field->spellings, field->meanings, reader, net_take_byte);
    if (!entry) entry = net_find(field->spellings, field->meanings, net_trimmed(reader, 0), net_take_byte);
    if (!entry) {
        unsigned char number[NET_LONGEST_NUMBER + 8] = {0};
        reader = net_trimmed(reader, 1);
        const size_t length = net_write_number(reader, number);
        if (length) {
            reader.next = number;
            reader.end = number + length;
        }
        entry = net_find(field->meanings, field->end, reader, length ? net_take_byte : net_take_meant);
    }
    return entry ? entry->code : field->other;
}

#define NET_HAS_WORDS $has_words
#define NET_LAST_UNITS $outputs /* of a network's last layer */
#define NET_FARTHEST $farthest /* in scales from the median */

enum { NET_IS_NUMBER, NET_IS_BOOLEAN, NET_IS_DATE, NET_IS_CATEGORY, NET_IS_WORD };

typedef struct {
    size_t offset; /* in a row */
    uint32_t column; /* its name in net_texts */
    int kind, is_used;
    uint32_t spellings, meanings, end; /* where each kind of its net_entries starts, and where they end */
    uint32_t other; /* the code of a text that is in neither */
} net_field;

/* A field's features. Network i has the codes from net_first_codes[i] up to net_first_codes[i + 1]. */
typedef struct {
    uint32_t field;
    double factor; /* on all its features */
    int is_number;
    uint32_t categories; /* with a feature each. The rest of the struct is for a number. */
    uint32_t knots; /* where its bins' edges start in net_knots. Its steps follow, and then their levels. */
    uint32_t bins, steps;
    int flags_missing;
    double median, scale, clip, period, ramp_height;
} net_code;

#if NET_HAS_WORDS
typedef struct {
    uint32_t text, code;
} net_entry;

/* A character, as its bytes, and the text that it stands for in a meaning. */
typedef struct {
    uint32_t character, text;
    int is_space;
} net_fold;
#endif

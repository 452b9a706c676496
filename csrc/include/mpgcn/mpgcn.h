/* mpgcn-fast's C API: runs a plan from `mpgcn export MODEL -o model.mpgcn`.
 * Several threads may use one model at once. */
#ifndef MPGCN_MPGCN_H_
#define MPGCN_MPGCN_H_

#include <stddef.h>
#include <stdint.h>

#define MPGCN_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum mpgcn_status {
  MPGCN_OK = 0,
  MPGCN_BAD_PLAN = 1,    /* the file is missing, damaged, foreign or too new */
  MPGCN_BAD_INPUT = 2,   /* a null pointer, or a coordinate that is not finite */
  MPGCN_UNSUPPORTED = 3, /* this build or processor cannot do that */
  MPGCN_DEVICE = 4,      /* a CUDA call or the engine's probe failed */
  MPGCN_NON_FINITE = 5,  /* the network overflowed; the logits mean nothing */
  MPGCN_SYSTEM = 6       /* out of memory or threads */
} mpgcn_status;

typedef enum mpgcn_backend {
  MPGCN_CPU_FP32 = 0,
  MPGCN_CPU_BF16 = 1,
  MPGCN_CUDA_FP16 = 2
} mpgcn_backend;

/* All zeros means the CPU in fp32, with one thread for each core, up to 16. */
typedef struct mpgcn_options {
  mpgcn_backend backend;
  int threads; /* on the CPU */
  int gpu;     /* the CUDA device's index */
} mpgcn_options;

/* poses are [clips, frames, people, joints, channels] and objects [clips, frames, objects,
 * channels], as raw coordinates with zeros for whatever is missing. logits are [clips, classes]. */
typedef struct mpgcn_shape {
  int frames, people, joints, objects, channels, classes;
  int left_to_right;  /* if 1, sort a clip's people by mean x, the empty slots last */
  int frame_height;   /* if not 0, scale x and y to a frame of this height */
  int person_classes; /* 0 if the model has no person head */
} mpgcn_shape;

typedef struct mpgcn_model mpgcn_model;

/* `options` may be null. On failure *model is null. The plan's bytes are not needed afterwards. */
MPGCN_API mpgcn_status mpgcn_load(const char* path, const mpgcn_options* options,
                                  mpgcn_model** model);
MPGCN_API mpgcn_status mpgcn_load_memory(const void* plan, size_t bytes,
                                         const mpgcn_options* options, mpgcn_model** model);
MPGCN_API void mpgcn_free(mpgcn_model* model);

/* These last as long as the model. They are null for a null model or an index out of range. */
MPGCN_API const mpgcn_shape* mpgcn_get_shape(const mpgcn_model* model);
MPGCN_API const char* mpgcn_class_name(const mpgcn_model* model, int index); /* UTF-8 */
MPGCN_API const char* mpgcn_person_class_name(const mpgcn_model* model, int index);
MPGCN_API const char* mpgcn_metadata(const mpgcn_model* model); /* JSON */

/* A continuous model takes streams, never clips. It scores each class by itself, so a class's
 * probability is the sigmoid of its logit. Its shape's `people` is the most that it follows. */
typedef struct mpgcn_continuous {
  double fps;     /* the model's own rate, or 0 if it takes frames as they come */
  int stride;     /* its frames from one step to the next */
  int look_ahead; /* its frames from a moment to the step that scores it */
  int facts;      /* about each person, such as their team */
} mpgcn_continuous;

/* Null for a model of clips. These also last as long as the model. */
MPGCN_API const mpgcn_continuous* mpgcn_get_continuous(const mpgcn_model* model);
MPGCN_API const char* mpgcn_fact_name(const mpgcn_model* model, int fact);
MPGCN_API const char* mpgcn_fact_value(const mpgcn_model* model, int fact, int index);

/* The probability at which a new stream starts an event. Negative for an index out of range. */
MPGCN_API double mpgcn_class_threshold(const mpgcn_model* model, int index);

/* Host memory, on any back end. `objects` may be null if the model has none. */
MPGCN_API mpgcn_status mpgcn_run(const mpgcn_model* model, size_t clips, const float* poses,
                                 const float* objects, float* logits);

/* The same pass, which also gives person_logits [clips, people, person_classes]. */
MPGCN_API mpgcn_status mpgcn_run_people(const mpgcn_model* model, size_t clips, const float* poses,
                                        const float* objects, float* logits, float* person_logits);

/* Device memory, queued on a cudaStream_t without waiting. So bad input and overflow cannot be
 * reported: they give NaN logits, which the caller must test for. */
MPGCN_API mpgcn_status mpgcn_run_cuda(const mpgcn_model* model, size_t clips, const float* poses,
                                      const float* objects, float* logits, void* stream);

/* A stream takes a detector's output one frame at a time, in constant memory. It settles missing
 * points and confidences, tracks people who have no ids, fits them as the model was trained to,
 * runs the model on a sliding window and merges the windows into events. With a continuous model
 * each step is a window. One thread may use a stream at a time, and its model must outlive it. */
typedef struct mpgcn_stream mpgcn_stream;

/* Zero means unknown, or the default. A model that needs the rate or the height asks for it. */
typedef struct mpgcn_stream_options {
  double fps;       /* with none, times count frames */
  int frame_height; /* in pixels */
  int window;       /* in frames; by default, as long as a training clip. 0 if continuous */
  int hop;          /* frames between answers; by default an eighth of a window, or one step */
} mpgcn_stream_options;

typedef struct mpgcn_frame {
  double time;           /* in seconds; if negative, one frame after the last */
  int people;            /* up to 1,000, in any order */
  const float* poses;    /* [people, joints, channels] */
  const float* scores;   /* [people], from 0 to 1; may be null */
  const int32_t* tracks; /* [people], -1 for no id; null if rows are meant to be people */
  const float* objects;  /* [objects, channels] */
} mpgcn_frame;

typedef struct mpgcn_window {
  double start, end;   /* in seconds */
  const float* logits; /* [classes], until the stream's next call; null if nobody was seen */
  double trust;        /* 1, or down to 0 as the window is less like the training clips */
} mpgcn_window;

MPGCN_API mpgcn_status mpgcn_stream_open(const mpgcn_model* model,
                                         const mpgcn_stream_options* options,
                                         mpgcn_stream** stream);
/* *window is the last that this frame completes, or null. A null frame ends the stream, and gives a
 * last window if there are frames that none has covered. */
MPGCN_API mpgcn_status mpgcn_stream_push(mpgcn_stream* stream, const mpgcn_frame* frame,
                                         const mpgcn_window** window);

typedef struct mpgcn_event {
  double start, end; /* in seconds; the same for an instant */
  int label;         /* for mpgcn_class_name */
  double score;      /* the mean probability over its windows, or an instant's peak */
} mpgcn_event;

/* The two halves of a push. `facts` is [people, facts], each an index for mpgcn_fact_value or -1,
 * and may be null if the model has none. A step computes what its streams have waiting, in one
 * batch for each continuous model. If it fails with MPGCN_BAD_INPUT, nothing has been lost. */
MPGCN_API mpgcn_status mpgcn_stream_add(mpgcn_stream* stream, const mpgcn_frame* frame,
                                        const int32_t* facts);
MPGCN_API mpgcn_status mpgcn_streams_step(mpgcn_stream* const* streams, size_t count);

/* Each returns how many the last push or step gave. They last until the next one. */
MPGCN_API size_t mpgcn_stream_windows(const mpgcn_stream* stream, const mpgcn_window** windows);
/* The events that ended. */
MPGCN_API size_t mpgcn_stream_events(const mpgcn_stream* stream, const mpgcn_event** events);
/* Those that started, as far as they are known. A model of clips knows one only when it ends. */
MPGCN_API size_t mpgcn_stream_started(const mpgcn_stream* stream, const mpgcn_event** events);

typedef struct mpgcn_event_detail {
  double announced;      /* the time of the frame that first told of it */
  int people;            /* 0 where the model cannot tell who took part */
  const int32_t* tracks; /* [people], the surest first */
} mpgcn_event_detail;

/* `event` points into either of those arrays; for any other this is null. It lasts as they do. */
MPGCN_API const mpgcn_event_detail* mpgcn_stream_event_detail(const mpgcn_stream* stream,
                                                              const mpgcn_event* event);

/* The least probability with which a window counts towards an event, in place of the model's own.
 * Only a continuous model has one for each class. */
MPGCN_API mpgcn_status mpgcn_stream_set_threshold(mpgcn_stream* stream, double threshold);
MPGCN_API mpgcn_status mpgcn_stream_set_class_threshold(mpgcn_stream* stream, int index,
                                                        double threshold);
/* What the stream has changed in its input so far, as one line, which is empty if it changed
 * nothing. It lasts until the stream's next call, and is null on failure. */
MPGCN_API const char* mpgcn_stream_changes(mpgcn_stream* stream);
MPGCN_API void mpgcn_stream_free(mpgcn_stream* stream);

/* Why this thread's last call failed, as one line. It lasts until the thread's next call. */
MPGCN_API const char* mpgcn_last_error(void);

#ifdef __cplusplus
}
#endif

#endif

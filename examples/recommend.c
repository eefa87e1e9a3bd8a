// Learns which movies each user likes, and is judged on every fifth liking, which it has not seen:
// by how high it ranks those among all the movies that the user is not known to like. Recommending
// the most popular ones is judged alike.
// Usage: recommend RATINGS.csv examples/cdae.json|examples/deepfm.json [SEED]
#include <ferrule/ferrule.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_IDS = 1 << 20, MOST_LIKINGS = 1 << 18, MOST_MOVIES = 1 << 15, NEGATIVES = 4 };

// Users and movies are numbered from 0 as they come.
static int32_t likings[MOST_LIKINGS][2], user_numbers[MOST_IDS];
static int64_t count, users, movies;
static float *known, *held_out; // [users, movies]

// For DeepFM: each known liking, and then some movies that its user is not known to like.
static int32_t pairs[MOST_LIKINGS * (1 + NEGATIVES)][2], likes[MOST_LIKINGS * (1 + NEGATIVES)];

static int32_t number(int32_t *numbers, int64_t *total, long id) {
    if (!numbers[id]) numbers[id] = (int32_t)++ * total;
    return numbers[id] - 1;
}

// A liking is a rating of 4 or more, in a line of userId,movieId,rating.
static bool read_likings(FILE *file) {
    static int32_t numbers[2][MOST_IDS];
    for (char line[256], *at = NULL; fgets(line, sizeof line, file);) {
        long user = strtol(line, &at, 10), movie = *at == ',' ? strtol(at + 1, &at, 10) : 0;
        if (*at != ',' || strtod(at + 1, NULL) < 4) continue;
        if (user < 0 || user >= MOST_IDS || movie < 0 || movie >= MOST_IDS || count == MOST_LIKINGS)
            return false;
        likings[count][0] = number(numbers[0], &users, user);
        likings[count++][1] = number(numbers[1], &movies, movie);
    }
    if (count < 5 || movies > MOST_MOVIES) return false;
    known = calloc((size_t)(2 * users * movies), sizeof *known);
    if (!known) return false;
    held_out = known + users * movies;
    for (int64_t i = 0; i < count; i++)
        (i % 5 == 4 ? held_out : known)[likings[i][0] * movies + likings[i][1]] = 1;
    return true;
}

// Returns how many pairs there are. The last is there so that the data has the highest numbers.
static int64_t deal_pairs(uint64_t *random) {
    int64_t dealt = 0;
    for (int64_t i = 0; i < count * (1 + NEGATIVES); i++) {
        const int32_t *liking = likings[i / (1 + NEGATIVES)];
        if (known[liking[0] * movies + liking[1]] == 0) continue;
        *random = *random * 6364136223846793005U + 1442695040888963407U;
        pairs[dealt][0] = liking[0];
        pairs[dealt++][1] =
            i % (1 + NEGATIVES) ? (int32_t)((int64_t)(*random >> 33) % movies) : liking[1];
    }
    pairs[dealt][0] = (int32_t)users - 1;
    pairs[dealt++][1] = (int32_t)movies - 1;
    for (int64_t i = 0; i < dealt; i++) likes[i] = known[pairs[i][0] * movies + pairs[i][1]] != 0;
    return dealt;
}

// Arrays are not copied, so each epoch can have new pairs.
static ferrule_status train_on_pairs(ferrule_model *model, ferrule_data *data, uint64_t random) {
    ferrule_trainer *trainer = NULL;
    int64_t dealt = deal_pairs(&random);
    ferrule_status error =
        ferrule_data_add_array(data, "fields", FERRULE_INT32, FERRULE_SHAPE(dealt, 2), pairs);
    if (!error)
        error = ferrule_data_add_array(data, "y", FERRULE_INT32, FERRULE_SHAPE(dealt), likes);
    if (!error) error = ferrule_trainer_new(&trainer, model, data, NULL);
    while (!error && !ferrule_trainer_done(trainer)) {
        error = ferrule_trainer_step(trainer);
        if (ferrule_trainer_figure(trainer, "position") == 0) deal_pairs(&random);
    }
    ferrule_trainer_free(trainer);
    return error;
}

// CDAE learns to restore all that a user likes from a part of it.
static ferrule_status train_on_users(ferrule_model *model, ferrule_data *data) {
    ferrule_shape shape = FERRULE_SHAPE(users, movies);
    for (int32_t user = 0; user < users; user++) user_numbers[user] = user;
    ferrule_status error =
        ferrule_data_add_array(data, "user", FERRULE_INT32, FERRULE_SHAPE(users), user_numbers);
    if (!error) error = ferrule_data_add_array(data, "items", FERRULE_FLOAT32, shape, known);
    if (!error) error = ferrule_data_add_array(data, "y", FERRULE_FLOAT32, shape, known);
    return error ? error : ferrule_model_fit(model, data, NULL);
}

static ferrule_status score(float *scores, ferrule_predictor *predictor, bool is_cdae,
                            int32_t user) {
    ferrule_status error = FERRULE_OK;
    if (is_cdae) {
        error =
            ferrule_predictor_set_input(predictor, "user", FERRULE_INT32, FERRULE_SHAPE(1), &user);
        if (!error)
            error = ferrule_predictor_set_input(predictor, "items", FERRULE_FLOAT32,
                                                FERRULE_SHAPE(1, movies), known + user * movies);
    } else {
        for (int32_t movie = 0; movie < movies; movie++)
            memcpy(pairs[movie], (int32_t[]){user, movie}, sizeof pairs[0]);
        error = ferrule_predictor_set_input(predictor, "fields", FERRULE_INT32,
                                            FERRULE_SHAPE(movies, 2), pairs);
    }
    if (!error) error = ferrule_predictor_run(predictor);
    if (error) return error;
    return ferrule_predictor_get_output(scores, predictor, NULL, FERRULE_FLOAT32, (size_t)movies);
}

// The mask keeps what the user is known to like out of the ranking.
static ferrule_status judge(ferrule_metrics *metrics, float *scores, int32_t user) {
    static float is_new[MOST_MOVIES];
    for (int64_t i = 0; i < movies; i++) is_new[i] = 1 - known[user * movies + i];
    float *arrays[] = {scores, held_out + user * movies, is_new};
    ferrule_tensor rows[3];
    ferrule_status error = FERRULE_OK;
    for (int i = 0; i < 3 && !error; i++)
        error =
            ferrule_tensor_wrap(&rows[i], FERRULE_FLOAT32, FERRULE_SHAPE(movies), NULL, arrays[i]);
    return error ? error : ferrule_metrics_add(metrics, rows[0], rows[1], &rows[2]);
}

// With no predictor, the scores are the movies' popularity.
static ferrule_status test(ferrule_report **out, ferrule_predictor *predictor, bool is_cdae) {
    static float scores[MOST_MOVIES];
    memset(scores, 0, sizeof scores);
    for (int64_t i = 0; i < users * movies; i++) scores[i % movies] += known[i];
    ferrule_metrics *metrics = NULL;
    ferrule_status error = ferrule_metrics_new(&metrics, NULL, "binary", movies, "top=10");
    for (int32_t user = 0; user < users && !error; user++) {
        if (predictor) error = score(scores, predictor, is_cdae, user);
        if (!error) error = judge(metrics, scores, user);
    }
    if (!error) error = ferrule_metrics_report(out, metrics);
    ferrule_metrics_free(metrics);
    return error;
}

static ferrule_status train_and_test(ferrule_report *reports[2], const char *path, long seed) {
    ferrule_model *model = NULL;
    ferrule_data *data = NULL;
    ferrule_predictor *predictor = NULL;
    ferrule_report *description = NULL;
    ferrule_status error = ferrule_model_load(&model, NULL, path, "seed=%ld", seed);
    if (!error) error = ferrule_model_describe(&description, model);
    bool is_cdae = strstr(ferrule_report_json(description), "\"cdae\"");
    if (!error) error = ferrule_data_new(&data, NULL);
    if (!error)
        error = is_cdae ? train_on_users(model, data) : train_on_pairs(model, data, (uint64_t)seed);
    if (!error) error = ferrule_predictor_new(&predictor, model, NULL);
    if (!error) error = test(&reports[0], predictor, is_cdae);
    if (!error) error = test(&reports[1], NULL, false);
    ferrule_report_free(description);
    ferrule_predictor_free(predictor);
    ferrule_data_free(data);
    ferrule_model_free(model);
    return error;
}

int main(int word_count, char **words) {
    if (word_count < 3) {
        fprintf(stderr, "usage: recommend RATINGS.csv DESCRIPTION.json [SEED]\n");
        return 2;
    }
    FILE *file = fopen(words[1], "r");
    bool is_read = file && read_likings(file);
    if (file && fclose(file) != 0) is_read = false;
    ferrule_report *reports[2] = {0};
    long seed = word_count > 3 ? strtol(words[3], NULL, 10) : 0;
    bool is_done = is_read && !train_and_test(reports, words[2], seed);
    if (is_done) {
        double ndcg = ferrule_report_number(reports[0], "ndcg");
        double popular = ferrule_report_number(reports[1], "ndcg");
        printf("{\"ndcg\": %.4f, \"recall\": %.4f, \"popularity_ndcg\": %.4f, "
               "\"popularity_recall\": %.4f, \"gain\": %.4f}\n",
               ndcg, ferrule_report_number(reports[0], "top_recall"), popular,
               ferrule_report_number(reports[1], "top_recall"), ndcg / popular);
    } else {
        fprintf(stderr, "recommend: %s\n",
                is_read ? ferrule_last_error() : "it takes a small file of userId,movieId,rating");
    }
    for (int i = 0; i < 2; i++) ferrule_report_free(reports[i]);
    free(known);
    return is_done ? 0 : 1;
}

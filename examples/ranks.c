// Fits a curve on as many processes as it is started on: mpirun -n 4 ranks
#include <ferrule/ferrule.h>
#include <ferrule/mpi.h>

#include <stdio.h>

enum { ROWS = 512 };

static ferrule_status train(ferrule_context *context, int rank) {
    static float x[ROWS],
        y[ROWS]; // Every rank has all the rows, and reads its share of each batch.
    for (int i = 0; i < ROWS; i++) {
        x[i] = 2 * (float)i / ROWS - 1;
        y[i] = x[i] * x[i];
    }
    ferrule_model *model = NULL;
    ferrule_data *data = NULL;
    ferrule_report *report = NULL;
    ferrule_builder *builder = ferrule_builder_new(context);
    ferrule_node node = ferrule_input(builder, "x", FERRULE_SHAPE(1));
    node = ferrule_layer(builder, "dense", node, "units=16, activation=tanh");
    ferrule_layer(builder, "output", node, "units=1, loss=mse");

    ferrule_shape shape = FERRULE_SHAPE(ROWS, 1);
    ferrule_status error = ferrule_model_build(&model, builder, NULL);
    if (!error) error = ferrule_data_new(&data, context);
    if (!error) error = ferrule_data_add_array(data, "x", FERRULE_FLOAT32, shape, x);
    if (!error) error = ferrule_data_add_array(data, "y", FERRULE_FLOAT32, shape, y);
    if (!error) error = ferrule_model_fit(model, data, "epochs=20, batch=64, learning_rate=0.02");
    if (!error) error = ferrule_model_evaluate(&report, model, data, "collective=true");
    if (!error && rank == 0) printf("{\"rmse\": %.6f}\n", ferrule_report_number(report, "rmse"));

    ferrule_report_free(report);
    ferrule_model_free(model);
    ferrule_data_free(data);
    ferrule_builder_free(builder);
    return error;
}

int main(void) {
    int rank = 0;
    ferrule_context *context = NULL;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    ferrule_status error = ferrule_context_new(&context, NULL);
    if (!error) error = ferrule_mpi_join(context, MPI_COMM_WORLD, 600);
    if (!error) error = ferrule_context_conclude(context, train(context, rank), NULL);
    if (error) fprintf(stderr, "ranks: %s\n", ferrule_last_error());
    if (error) MPI_Abort(MPI_COMM_WORLD, 1);

    ferrule_context_free(context);
    MPI_Finalize();
    return 0;
}
